#include "request/check/lookup.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/memory.h"
#include "proto/http1.h"
#include "request/credentials.h"
#include "request/input.h"

static const char *const KIND_NAMES[] = {[LOOK_JSON] = "json",
                                         [LOOK_HEADER] = "header",
                                         [LOOK_COOKIE] = "cookie",
                                         [LOOK_REGEX] = "regex",
                                         [LOOK_BODY] = "body"};

/* "<=" comes before "<", since the first that fits is taken. */
static const char *const OPERATORS[] = {
    [LOOK_CAPTURE] = "=",  [LOOK_EXISTS] = "exists", [LOOK_EQUAL] = "==",
    [LOOK_UNEQUAL] = "!=", [LOOK_AT_MOST] = "<=",    [LOOK_AT_LEAST] = ">=",
    [LOOK_BELOW] = "<",    [LOOK_ABOVE] = ">",       [LOOK_CONTAINS] = "contains"};

/* A new lookup, which lookups_free frees however far it gets; or NULL past the limit. */
static Lookup *add(Lookups *lookups, LookKind kind, Span subject, Error *error)
{
    if (lookups->count == LOOKUPS_MAX) {
        error_format(error, "a request has more than the limit of %d checks and captures",
                     LOOKUPS_MAX);
        return NULL;
    }
    lookups->items = input_grow(lookups->items, lookups->count, sizeof(Lookup));
    Lookup *lookup = &lookups->items[lookups->count++];
    *lookup = (Lookup){.kind = kind, .subject = span_copy(subject)};
    bool is_in_head = kind == LOOK_HEADER || kind == LOOK_COOKIE;
    lookups->reads_fields |= is_in_head;
    lookups->reads_body |= !is_in_head;
    lookups->keeps_body |= kind == LOOK_REGEX || kind == LOOK_BODY;
    return lookup;
}

static bool compile_subject(Lookup *lookup, Error *error)
{
    Span subject = span_of(lookup->subject);
    switch (lookup->kind) {
    case LOOK_JSON:
        return (lookup->path = json_path_new(subject, error)) != NULL;
    case LOOK_HEADER:
        return http1_is_token(subject) ||
               error_set(error, "a header's name is missing or not valid");
    case LOOK_COOKIE:
        return (subject.length && !strpbrk(lookup->subject, "=; \t")) ||
               error_set(error, "a cookie's name is missing or not valid");
    case LOOK_REGEX:
        if (!subject.length)
            return error_set(error, "the regular expression is missing");
        return (lookup->regex = regex_compile(subject, error)) != NULL;
    case LOOK_BODY:
        break;
    }
    return !subject.length || error_set(error, "nothing may follow 'body'");
}

bool lookups_capture(Lookups *lookups, unsigned variable, Span name, Span selector, Error *error)
{
    selector = span_trim(selector);
    Span word = input_take_until(&selector, " \t");
    LookKind kind = LOOK_JSON;
    while (kind <= LOOK_BODY && !span_equal_nocase(word, span_of(KIND_NAMES[kind])))
        kind++;
    if (kind > LOOK_BODY)
        return error_set(error, "a capture is from json $.path, header NAME, cookie NAME, regex "
                                "PATTERN or body");
    Lookup *lookup = add(lookups, kind, span_trim(selector), error);
    if (!lookup)
        return false;
    lookup->variable = variable;
    lookup->variable_name = span_copy(name);
    return compile_subject(lookup, error);
}

/* Takes a JSONPath, which ends at a blank or an operator that is not within brackets. */
static Span take_path(Span *text)
{
    size_t length = 0;
    char quote = 0;
    for (bool in_brackets = false; length < text->length; length++) {
        char byte = text->data[length];
        if (quote && byte == '\\')
            length++;
        else if (quote)
            quote = (char)(byte == quote ? 0 : quote);
        else if (in_brackets && input_is_one_of(byte, "'\""))
            quote = byte;
        else if (input_is_one_of(byte, "[]"))
            in_brackets = byte == '[';
        else if (!in_brackets && input_is_one_of(byte, " \t=!<>"))
            break;
    }
    return span_take(text, length);
}

static bool take_operator(Span *text, LookPurpose purpose)
{
    Span rest = *text, name = span_of(OPERATORS[purpose]);
    if (!span_equal_nocase(span_take(&rest, name.length), name))
        return false;
    /* So that neither "===" nor "containsAll" passes for an operator and a value. */
    if (rest.length && (isalpha((unsigned char)*name.data) ? !isblank((unsigned char)*rest.data)
                                                           : input_is_one_of(*rest.data, "=<>~")))
        return false;
    *text = span_trim(rest);
    return true;
}

static bool compile_wanted(Lookup *lookup, Span text, Scope *scope, Error *error)
{
    if (!template_add_text(&lookup->wanted, text, scope, error))
        return false;
    return !(lookup->wanted.counters & ~(UINT64_C(1) << TEMPLATE_ROW_COUNTER)) ||
           error_set(error, "{SEQ} cannot be expected, since it differs each time that it is used");
}

static bool is_quoted(Span text, char quote)
{
    return text.length >= 2 && text.data[0] == quote && text.data[text.length - 1] == quote;
}

static bool compile_json_wanted(Lookup *lookup, Span typed, Scope *scope, Error *error)
{
    Buffer plain = {0};
    if (is_quoted(typed, '\''))
        buffer_append(&plain, (Span){typed.data + 1, typed.length - 2});
    else if (!span_starts_with(typed, SPAN("\"")))
        buffer_append(&plain, typed);
    else if (json_text_is_valid(typed))
        json_unescape(&plain, typed);
    else
        return error_set(error, "the expected value begins with a quote, but is no JSON string");
    bool ok = compile_wanted(lookup, buffer_span(&plain), scope, error);
    buffer_free(&plain);
    lookup->wanted_kind = is_quoted(typed, '\'')      ? TOKEN_STRING
                          : json_text_is_valid(typed) ? json_text_kind(typed)
                                                      : TOKEN_NONE;
    bool orders = lookup->purpose >= LOOK_AT_MOST && lookup->purpose <= LOOK_ABOVE;
    bool may_be_number =
        lookup->wanted_kind ? lookup->wanted_kind == TOKEN_NUMBER : lookup->wanted.piece_count > 0;
    return ok && (!orders || may_be_number ||
                  error_set(error, "a number must follow '%s'", OPERATORS[lookup->purpose]));
}

bool lookups_expect_json(Lookups *lookups, Span text, Scope *scope, Error *error)
{
    text = span_trim(text);
    Lookup *lookup = add(lookups, LOOK_JSON, take_path(&text), error);
    if (!lookup || !compile_subject(lookup, error))
        return false;
    lookups->checks_json = true;
    text = span_trim(text);
    lookup->purpose = LOOK_EXISTS;
    while (text.length && !take_operator(&text, lookup->purpose))
        if (lookup->purpose++ == LOOK_CONTAINS)
            return error_set(error, "write '$.path == VALUE'; the others are !=, <, <=, >, >=, "
                                    "contains, and the path alone");
    if (lookup->purpose == LOOK_EXISTS)
        return !text.length || error_set(error, "nothing may follow 'exists'");
    if (!text.length)
        return error_set(error, "a value must follow '%s'", OPERATORS[lookup->purpose]);
    return compile_json_wanted(lookup, text, scope, error);
}

bool lookups_expect_header(Lookups *lookups, Span text, Scope *scope, Error *error)
{
    text = span_trim(text);
    Lookup *lookup = add(lookups, LOOK_HEADER, input_take_until(&text, ": \t"), error);
    if (!lookup || !compile_subject(lookup, error))
        return false;
    text = span_trim(text);
    if (!text.length)
        lookup->purpose = LOOK_EXISTS;
    else if (take_operator(&text, LOOK_CONTAINS) && text.length)
        lookup->purpose = LOOK_CONTAINS;
    else if (span_equal(span_take(&text, 1), SPAN(":")))
        lookup->purpose = LOOK_EQUAL;
    else
        return error_set(error, "write 'Name: VALUE', 'Name contains TEXT', or the name alone");
    return compile_wanted(lookup, span_trim(text), scope, error);
}

bool lookups_vary(const Lookups *lookups)
{
    for (unsigned i = 0; i < lookups->count; i++)
        if (lookups->items[i].wanted.piece_count)
            return true;
    return false;
}

void lookups_describe(const Lookups *lookups, Buffer *out)
{
    for (unsigned i = 0; i < lookups->count; i++) {
        const Lookup *lookup = &lookups->items[i];
        Span wanted = buffer_span(&lookup->wanted.text);
        if (lookup->purpose == LOOK_CAPTURE)
            wanted = span_of(lookup->variable_name);
        else if (credentials_go_by(span_of(lookup->subject)))
            wanted = CREDENTIALS_MASK; /* a digest must confirm no guess at a password */
        buffer_printf(out, "%s %s %s %s%.*s\n", KIND_NAMES[lookup->kind], lookup->subject,
                      OPERATORS[lookup->purpose], lookup->wanted_kind == TOKEN_STRING ? "\"" : "",
                      SPAN_ARGS(wanted));
    }
}

void lookups_free(Lookups *lookups)
{
    for (unsigned i = 0; i < lookups->count; i++) {
        Lookup *lookup = &lookups->items[i];
        free(lookup->subject);
        json_path_free(lookup->path);
        regex_free(lookup->regex);
        free(lookup->variable_name);
        template_free(&lookup->wanted);
    }
    free(lookups->items);
    *lookups = (Lookups){0};
}
