/* The headers of a request in a .http file. */
#include "base/memory.h"
#include "proto/http1.h"
#include "request/fields.h"
#include "request/formats/mix_reader.h"
#include "request/formats/request_line.h"

bool mix_looks_like_field(Span line)
{
    Span name = input_take_until(&line, ":");
    return line.length && http1_is_token(name);
}

/* The editors encode "user:password" and "user password" themselves. */
static void add_basic(Buffer *fields, Span credentials, bool literal)
{
    Buffer pair = {0};
    Span user = fields_take_user(&credentials, ": \t");
    span_take(&credentials, 1);
    buffer_printf(&pair, "%.*s:%.*s", SPAN_ARGS(user), SPAN_ARGS(span_trim(credentials)));
    fields_add_typed_basic(fields, buffer_span(&pair), literal);
    buffer_free(&pair);
}

/*
 * After these schemes an editor takes a user and a secret, and works out the real header from them.
 * Sent as typed, the line would give the secret away. A finished header is one word, or begins
 * with name=value.
 */
static bool asks_editor_to_sign(Span scheme, Span credentials)
{
    static const char *const SCHEMES[] = {"Digest", "AWS", "Cognito", "NTLM", "Negotiate"};
    bool is_column = template_is_one_placeholder(credentials);
    Span first_word = input_take_until(&credentials, " \t");
    bool is_finished = is_column || input_holds(first_word, '=') ||
                       (!credentials.length && !span_equal_nocase(scheme, SPAN("Digest")));
    return !is_finished && INPUT_IS_AMONG(scheme, SCHEMES);
}

static bool add_authorization(Buffer *fields, Field field, bool literal, Error *error)
{
    Span credentials = field.value, scheme = input_take_until(&credentials, " \t");
    credentials = span_trim(credentials);
    if (asks_editor_to_sign(scheme, credentials))
        return error_set(error, "%.*s authentication is not supported", SPAN_ARGS(scheme));
    Span after_user = credentials;
    fields_take_user(&after_user, ": \t");
    if (span_equal_nocase(scheme, SPAN("Basic")) && after_user.length)
        add_basic(fields, credentials, literal);
    else
        fields_add(fields, field.name, field.value);
    return true;
}

static bool read_field(MixReader *reader, MixBlock *block, Span line)
{
    Buffer *fields = &block->draft.fields;
    Field field;
    if (url_is_absolute(line) || request_line_is_unmistakable(line))
        return error_set(reader->error, "a line of ### must come between two requests");
    if (!mix_check_no_handler(line, reader->error) || !mix_expand(reader, &line))
        return false;
    if (line.length && input_is_one_of(*line.data, "{[<"))
        return error_set(reader->error, "a blank line must come between the headers and the body");
    if (!fields_parse(line, &field, reader->error))
        return false;
    if (fields->length > CATALOG_MAX_HEAD_BYTES)
        return error_set(reader->error, "the headers are larger than the limit of 1 MiB");
    if (field_is(field, "X-Request-Type") && span_equal_nocase(field.value, SPAN("GraphQL"))) {
        block->is_graphql = true;
        return true;
    }
    if (field_is(field, "Host") && url_is_absolute(field.value))
        return error_set(reader->error, "Host takes no scheme: put the URL in the request line");
    if (field_is(field, "Authorization"))
        return add_authorization(fields, field, reader->variables.spec->literal, reader->error);
    if (!field_is(field, "Content-Length")) /* as in the editors, it follows the body */
        fields_add(fields, field.name, field.value);
    return true;
}

bool mix_read_fields(MixReader *reader, MixBlock *block)
{
    for (Span line; reader->lines.number < block->last_line && mix_next_line(reader, &line) &&
                    (line = span_trim(line)).length;)
        if (!(mix_is_comment(line) ? mix_read_comment(reader, block, line)
                                   : read_field(reader, block, line)))
            return false;
    return true;
}
