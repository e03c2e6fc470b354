#include "request/credentials.h"

#include <ctype.h>

#include "base/memory.h"
#include "request/input.h"
#include "request/key_shape.h"
#include "request/template/template.h"

/* Takes a word of a name, or a separator: api_key, api%5Fkey and apiKey. */
static Span take_word(Span *name)
{
    const unsigned char *bytes = (const unsigned char *)name->data;
    size_t length = 0;
    while (length < name->length && isalpha(bytes[length]) &&
           !(length && islower(bytes[length - 1]) && isupper(bytes[length])))
        length++;
    return span_take(name, length ? length : *bytes == '%' ? 3 : 1);
}

bool credentials_go_by(Span name)
{
    static const char *const PARTS[] = {
        "authorization", "authentication", "cookie",     "token",  "secret",    "passw",
        "passphrase",    "passcode",       "credential", "apikey", "accesskey", "authkey",
        "privatekey",    "session",        "signature",  "sessid", "oauth",     "appkey"};
    /* These count only as whole words, or "author" and "keyword" would. */
    static const char *const WORDS[] = {"auth", "bearer", "key", "sig", "pass", "pw",  "pwd",
                                        "pin",  "sid",    "jwt", "otp", "csrf", "xsrf"};
    for (size_t i = 0; i < COUNT_OF(PARTS); i++)
        if (input_contains_nocase(name, span_of(PARTS[i])))
            return true;
    while (name.length)
        if (INPUT_IS_AMONG(take_word(&name), WORDS))
            return true;
    return false;
}

bool credentials_in_field(Field field)
{
    /* A value that varies may come from a column or a variable with a credential's name. */
    return credentials_go_by(field.name) || key_shape_occurs(field.value) ||
           input_starts_with_nocase(field.value, "Bearer ") ||
           input_starts_with_nocase(field.value, "Basic ") ||
           (template_has_placeholder(field.value) && credentials_go_by(field.value));
}

bool credentials_is_plain_word(Span word)
{
    return word.length <= 20 && !key_shape_occurs(word) &&
           input_take_until(&word, "0123456789").length && !word.length;
}

/* A lone placeholder is no secret, and tells one load from another. */
static Span masked(Span value)
{
    return !span_trim(value).length || template_is_one_placeholder(value) ? value
                                                                          : CREDENTIALS_MASK;
}

static bool copy_prefix(Buffer *out, Span *rest, const char *prefix)
{
    bool found = span_starts_with(*rest, span_of(prefix));
    if (found)
        buffer_append(out, span_take(rest, strlen(prefix)));
    return found;
}

static void mask_userinfo(Buffer *out, Span *rest)
{
    Span ahead = *rest, authority = input_take_until(&ahead, "/?#\r\n");
    Span userinfo = url_take_userinfo(&authority);
    buffer_append(out, masked(span_take(rest, userinfo.length)));
}

/* `rest` follows `name`. */
static void mask_value(Buffer *out, Span name, Span *rest)
{
    static const struct {
        const char *opening, *stops;
    } FORMS[] = {
        /* clang-format off */
        {"=\"", "\""}, {"='", "'"}, {"=", "&\r\n"},         /* attribute, parameter */
        {" = \"", "\""}, {" = '", "'"},                     /* source code, TOML */
        {": ", "\r\n"},                                     /* header */
        {"\\\":\\\"", "\\"}, {"\\\": \\\"", "\\"},          /* JSON in a JSON string */
        {"\":\"", "\""}, {"\": \"", "\""},                  /* JSON amid other text */
        {"\" : \"", "\""},                                  /* JSON as Java prints it */
        {"&quot;:&quot;", "&"}, {"&quot;: &quot;", "&"},    /* JSON in a page */
        {"':'", "'"}, {"': '", "'"},                        /* a dictionary in a stack trace */
        {"\" value=\"", "\""}, {"\" content=\"", "\""},     /* a page's input or meta */
        {"\"\r\n\r\n", "\r\n"},                             /* multipart */
        /* clang-format on */
    };
    for (size_t i = 0; i < COUNT_OF(FORMS); i++) {
        if (!span_starts_with(*rest, span_of(FORMS[i].opening)))
            continue;
        if (credentials_go_by(name) && copy_prefix(out, rest, FORMS[i].opening))
            buffer_append(out, masked(input_take_until(rest, FORMS[i].stops)));
        return;
    }
}

static void mask_text(Buffer *out, Span text);

/* `rest` follows a "<". */
static void mask_element(Buffer *out, Span *rest)
{
    Span ahead = *rest, tag = input_take_until(&ahead, "<>"), attributes = tag;
    Span name = input_take_until(&attributes, " \t\r\n/");
    if (!credentials_go_by(name) || !span_starts_with(ahead, SPAN(">")))
        return;
    mask_text(out, span_take(rest, tag.length + 1));
    bool is_quoted = copy_prefix(out, rest, "<![CDATA[");
    buffer_append(out, masked(input_take_until(rest, is_quoted ? "]" : "<")));
}

static Span take_name(Span *rest)
{
    size_t length = 0;
    while (length < rest->length && (isalnum((unsigned char)rest->data[length]) ||
                                     input_is_one_of(rest->data[length], "-_.[]%")))
        length++;
    return span_take(rest, length);
}

static void mask_text(Buffer *out, Span text)
{
    while (text.length) {
        Span name = take_name(&text);
        if (name.length) {
            bool is_web_token = span_starts_with(name, SPAN("eyJ")) && input_holds(name, '.');
            buffer_append(out, is_web_token ? CREDENTIALS_MASK : name);
            mask_value(out, name, &text);
        } else if (copy_prefix(out, &text, "://")) {
            mask_userinfo(out, &text);
        } else if (copy_prefix(out, &text, "<")) {
            mask_element(out, &text);
        } else {
            buffer_append(out, span_take(&text, 1));
        }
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

/* Where a walk through JSON is. Everything in a credential's member is secret, however nested. */
typedef struct {
    Span secret_name; /* of the member that it is in, or empty */
    size_t depth;     /* of the brackets opened within that member */
} JsonPlace;

static void mask_json_string(Buffer *out, Span *rest, JsonPlace *place)
{
    Span string = take_json_string(rest), after = *rest;
    span_take(&after, 1);
    while (after.length && isspace((unsigned char)*after.data))
        span_take(&after, 1);
    bool is_name = span_starts_with(after, SPAN(":"));
    if (place->secret_name.length && !is_name)
        buffer_append(out, masked(string));
    else
        mask_text(out, string);
    if (is_name && !place->depth)
        place->secret_name = credentials_go_by(string) ? string : (Span){0};
    copy_prefix(out, rest, "\"");
}

/* It takes JSON that is cut short or has placeholders, which a parser would not. */
static void mask_json(Buffer *out, Span rest)
{
    for (JsonPlace place = {0}; rest.length;) {
        if (copy_prefix(out, &rest, "\"")) {
            mask_json_string(out, &rest, &place);
            continue;
        }
        Span bare = input_take_until(&rest, "\"{}[],");
        if (!place.secret_name.length) {
            mask_text(out, bare);
        } else {
            buffer_append(out, input_take_until(&bare, "-0123456789"));
            bool is_count =
                input_contains_nocase(place.secret_name, SPAN("tokens")); /* max_tokens */
            buffer_append(out, is_count ? bare : masked(bare));
        }
        if (!rest.length || *rest.data == '"')
            continue;
        if (input_is_one_of(*rest.data, "{["))
            place.depth += place.secret_name.length > 0;
        else if (!place.depth)
            place.secret_name = (Span){0};
        else if (*rest.data != ',')
            place.depth--;
        buffer_append(out, span_take(&rest, 1));
    }
}

void credentials_mask_body(Buffer *out, Span body)
{
    Span start = span_trim(body);
    if (span_starts_with(start, SPAN("{")) || span_starts_with(start, SPAN("[")))
        mask_json(out, body);
    else
        mask_text(out, body);
}

bool credentials_in_body(Span body)
{
    Buffer masked = {0};
    credentials_mask_body(&masked, body);
    bool differs = !span_equal(buffer_span(&masked), body);
    buffer_free(&masked);
    return differs;
}

static size_t offset_of(Span text, Span part)
{
    return span_take_before(&text, part).length;
}

Span credentials_take_plain(MaskedText *rest, Span *credential)
{
    size_t length = 0;
    while (length < rest->text.length && length < rest->masked.length &&
           rest->text.data[length] == rest->masked.data[length])
        length++;
    Span plain = span_take(&rest->text, length);
    span_take(&rest->masked, length);
    input_skip(&rest->masked, "*");
    Span next = {rest->masked.data, offset_of(rest->masked, CREDENTIALS_MASK)};
    bool is_last = next.length == rest->masked.length;
    *credential = span_take(&rest->text, is_last ? rest->text.length - next.length
                                                 : offset_of(rest->text, next));
    return plain;
}
