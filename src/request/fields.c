#include "request/fields.h"

#include <openssl/evp.h>

#include "proto/http1.h"
#include "request/credentials.h"
#include "request/input.h"
#include "request/template/template.h"

bool fields_is_one_line(Span text)
{
    for (size_t i = 0; i < text.length; i++) {
        unsigned char byte = (unsigned char)text.data[i];
        if ((byte < ' ' && byte != '\t') || byte == 0x7f)
            return false;
    }
    return true;
}

bool fields_parse(Span line, Field *field, Error *error)
{
    Span value = line, name = span_cut(&value, ':');
    Span first_word = span_trim(name);
    first_word = span_cut(&first_word, ' ');
    first_word = span_cut(&first_word, '=');
    if (first_word.length == span_trim(line).length && !credentials_is_plain_word(first_word))
        first_word = SPAN("..."); /* a token that lacks its header's name */
    if (!fields_is_one_line(line))
        return error_set(error, "the header '%.*s' holds a line break or another control character",
                         SPAN_ARGS(first_word));
    if (name.length == line.length || !http1_is_token(span_trim(name)))
        return error_set(error, "the header that begins '%.*s' is not of the form 'Name: value'",
                         SPAN_ARGS(first_word));
    *field = (Field){span_trim(name), span_trim(value)};
    return true;
}

void fields_add(Buffer *fields, Span name, Span value)
{
    buffer_append(fields, name);
    buffer_append(fields, SPAN(": "));
    buffer_append(fields, value);
    buffer_append(fields, SPAN("\r\n"));
}

Span fields_take_user(Span *credentials, const char *stops)
{
    Span rest = *credentials;
    while (rest.length && !input_is_one_of(*rest.data, stops)) {
        size_t length = template_placeholder_length(rest);
        span_take(&rest, length ? length : 1);
    }
    return span_take(credentials, credentials->length - rest.length);
}

void fields_add_typed_basic(Buffer *fields, Span user_and_password, bool literal)
{
    if (literal || !template_has_placeholder(user_and_password))
        fields_add_basic(fields, user_and_password);
    else
        buffer_printf(fields, "Authorization: Basic %.*s\r\n", SPAN_ARGS(user_and_password));
}

void fields_add_basic(Buffer *fields, Span user_and_password)
{
    buffer_append(fields, SPAN("Authorization: Basic "));
    char *encoded = buffer_reserve(fields, user_and_password.length / 3 * 4 + 5);
    fields->length += (size_t)EVP_EncodeBlock((unsigned char *)encoded,
                                              (const unsigned char *)user_and_password.data,
                                              (int)user_and_password.length);
    buffer_append(fields, SPAN("\r\n"));
}

bool fields_next(Span *rest, Field *field)
{
    Span line = span_trim(span_cut(rest, '\n'));
    if (!line.length)
        return false;
    field->name = span_cut(&line, ':');
    field->value = span_trim(line);
    return true;
}

Span fields_find(Span fields, const char *name)
{
    Span value = {0};
    for (Field field; fields_next(&fields, &field);)
        if (field_is(field, name))
            value = field.value;
    return value;
}

bool fields_have(Span fields, Span name)
{
    for (Field field; fields_next(&fields, &field);)
        if (span_equal_nocase(field.name, name))
            return true;
    return false;
}

Span fields_parameter(Span content_type, const char *name)
{
    while (content_type.length) {
        Span value = span_cut(&content_type, ';');
        if (!span_equal_nocase(span_trim(span_cut(&value, '=')), span_of(name)))
            continue;
        value = span_trim(value);
        span_take(&value, span_starts_with(value, SPAN("\"")));
        return span_cut(&value, '"');
    }
    return (Span){0};
}
