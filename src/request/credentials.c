#include "request/credentials.h"

#include <ctype.h>

#include "base/memory.h"
#include "request/input.h"
#include "request/template.h"
#include "request/url.h"

#define MASK SPAN("***")

static bool contains_nocase(Span text, Span part)
{
    for (; text.length >= part.length; span_take(&text, 1))
        if ((*text.data | 0x20) == *part.data &&
            span_equal_nocase((Span){text.data, part.length}, part))
            return true;
    return false;
}

bool credentials_go_by(Span name)
{
    static const char *const PARTS[] = {
        "authorization", "authentication", "cookie", "token",     "secret",  "passw",
        "passphrase",    "credential",     "apikey", "accesskey", "session", "signature"};
    /* These count only as whole words, or "author" and "keyword" would. */
    static const char *const WORDS[] = {"auth", "key", "sig", "pass", "pwd", "sid", "jwt", "otp"};
    for (size_t i = 0; i < COUNT_OF(PARTS); i++)
        if (contains_nocase(name, span_of(PARTS[i])))
            return true;
    for (; name.length; span_take(&name, 1)) {
        Span word = input_take_until(&name, "-_.[] ");
        for (size_t i = 0; i < COUNT_OF(WORDS); i++)
            if (span_equal_nocase(word, span_of(WORDS[i])))
                return true;
    }
    return false;
}

/* A lone placeholder is no secret, and tells one load from another. */
static Span masked(Span value)
{
    return !value.length || template_is_one_placeholder(value) ? value : MASK;
}

static void mask_parameters(Buffer *out, Span rest)
{
    while (rest.length) {
        Span name = input_take_until(&rest, "=&;?#\n");
        Span separator = span_take(&rest, 1);
        buffer_append(out, name);
        buffer_append(out, separator);
        if (span_equal(separator, SPAN("=")) && credentials_go_by(name))
            buffer_append(out, masked(input_take_until(&rest, "&\n")));
    }
}

void credentials_mask_url(Buffer *out, Span url)
{
    if (url_is_absolute(url)) {
        buffer_append(out, input_take_until(&url, ":"));
        buffer_append(out, span_take(&url, 3));
        Span authority = input_take_until(&url, "/?#");
        const char *at = authority.length ? memrchr(authority.data, '@', authority.length) : NULL;
        if (at) {
            span_take(&authority, (size_t)(at - authority.data));
            buffer_append(out, MASK);
        }
        buffer_append(out, authority);
    }
    buffer_append(out, input_take_until(&url, "?;#"));
    mask_parameters(out, url);
}

void credentials_mask_field(Buffer *out, Span name, Span value)
{
    static const char *const SCHEMES[] = {"Basic ", "Bearer ", "Digest ", "Negotiate ", "Token "};
    if (!credentials_go_by(span_trim(name))) {
        credentials_mask_url(out, value);
        return;
    }
    for (size_t i = 0; i < COUNT_OF(SCHEMES); i++)
        if (span_starts_with(value, span_of(SCHEMES[i])))
            buffer_append(out, span_take(&value, strlen(SCHEMES[i])));
    buffer_append(out, masked(value));
}

void credentials_mask_head(Buffer *out, Span head)
{
    Span line = input_take_until(&head, "\r\n");
    while (line.length) {
        credentials_mask_url(out, input_take_until(&line, " "));
        buffer_append(out, span_take(&line, 1));
    }
    for (Span name = {0}; head.length;) {
        buffer_append(out, span_take(&head, 1));
        line = input_take_until(&head, "\r\n");
        if (line.length && !isblank((unsigned char)*line.data)) { /* else it continues a field */
            name = input_take_until(&line, ": ");
            buffer_append(out, name);
        }
        while (line.length && (*line.data == ':' || *line.data == ' '))
            buffer_append(out, span_take(&line, 1));
        credentials_mask_field(out, name, line);
    }
}

/* Takes the inside of a JSON string whose opening quote has been taken. */
static Span take_json_string(Span *rest)
{
    size_t length = 0;
    while (length < rest->length && rest->data[length] != '"')
        length += rest->data[length] == '\\' ? 2 : 1;
    return span_take(rest, length);
}

static void mask_json(Buffer *out, Span rest)
{
    for (Span previous = {0}; rest.length;) {
        Span between = input_take_until(&rest, "\"");
        buffer_append(out, between);
        buffer_append(out, span_take(&rest, 1));
        Span string = take_json_string(&rest);
        bool is_value = span_equal(span_trim(between), SPAN(":"));
        buffer_append(out, is_value && credentials_go_by(previous) ? masked(string) : string);
        buffer_append(out, span_take(&rest, 1));
        previous = string;
    }
}

void credentials_mask_body(Buffer *out, Span body)
{
    Span start = span_trim(body);
    if (span_starts_with(start, SPAN("{")) || span_starts_with(start, SPAN("[")))
        mask_json(out, body);
    else
        mask_parameters(out, body);
}
