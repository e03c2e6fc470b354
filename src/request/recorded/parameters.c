#include "request/recorded/parameters.h"

#include <ctype.h>

#include "request/key_shape.h"

static bool is_separator(char byte)
{
    return byte == '?' || byte == '&' || byte == ';';
}

Span parameters_take_path(Span *target)
{
    Span rest = *target, path = span_cut(&rest, '?');
    return span_take(target, span_cut(&path, ';').length);
}

bool parameters_next(Span *rest, Parameter *parameter)
{
    if (!rest->length)
        return false;
    parameter->separator = *span_take(rest, 1).data;
    size_t length = 0;
    while (length < rest->length && !is_separator(rest->data[length]))
        length++;
    parameter->text = parameter->value = span_take(rest, length);
    parameter->name = span_cut(&parameter->value, '=');
    return true;
}

bool parameter_has_credential_value(Parameter parameter)
{
    return parameters_find_web_token(parameter.text).length ||
           (span_equal(parameter.name, SPAN("code")) && key_shape_occurs(parameter.value));
}

Span parameters_find_web_token(Span text)
{
    /* Its three parts are base64url, and the first begins with {" (RFC 7519, 3.1). */
    for (const char *start; text.length && (start = memchr(text.data, 'J', text.length));) {
        size_t at = (size_t)(start - text.data), length = 0, stops = 0;
        if (at < 2 || memcmp(start - 2, "ey", 2) != 0) {
            span_take(&text, at + 1);
            continue;
        }
        span_take(&text, at - 2);
        for (; length < text.length; length++) {
            char byte = text.data[length];
            stops += byte == '.';
            if (!isalnum((unsigned char)byte) && byte != '.' && byte != '-' && byte != '_')
                break;
        }
        Span token = span_take(&text, length);
        if (stops >= 2)
            return token;
    }
    return (Span){0};
}
