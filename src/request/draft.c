/* From a request as a user wrote it to the bytes that are sent. */
#include <inttypes.h>

#include "proto/http1.h"
#include "request/catalog.h"
#include "request/fields.h"
#include "request/grpc/call.h"
#include "request/input.h"
#include "request/message.h"

/* The draft's own fields, then those of the catalog that it does not name. */
static void merge_fields(Buffer *merged, Span own, Span common)
{
    buffer_append(merged, own);
    for (Field field; fields_next(&common, &field);)
        if (!fields_have(own, field.name))
            fields_add(merged, field.name, field.value);
}

/* Base64 has no colon, so credentials with one are a user and a password as they were typed. */
static bool is_unencoded_basic(Field field, const Scope *scope)
{
    if (scope->literal || !field_is(field, "Authorization") ||
        !input_starts_with_nocase(field.value, "Basic ") || !template_has_placeholder(field.value))
        return false;
    fields_take_user(&field.value, ":");
    return field.value.length > 0;
}

static bool add_basic(Template *head, Span value, Scope *scope, Error *error)
{
    buffer_append(&head->text, span_take(&value, strlen("Basic ")));
    return template_add_base64(head, span_trim(value), scope, error);
}

static bool add_field(Template *head, Field field, Scope *scope, Error *error)
{
    buffer_printf(&head->text, "%.*s: ", SPAN_ARGS(field.name));
    bool ok = is_unencoded_basic(field, scope)
                  ? add_basic(head, field.value, scope, error)
                  : template_add_field(head, field.name, field.value, scope, error);
    buffer_append(&head->text, SPAN("\r\n"));
    return ok;
}

static bool add_request_line(Template *head, const Draft *draft, Scope *scope, Error *error)
{
    if (!http1_is_token(draft->method))
        return error_set(error, "'%.*s' is not a method", SPAN_ARGS(draft->method));
    buffer_printf(&head->text, "%.*s ", SPAN_ARGS(draft->method));
    if (!draft->target.length)
        template_add_target_piece(head);
    else if (!template_add_target(head, draft->target, scope, error))
        return error_set(error, "in the URL, %s", error->text);
    buffer_append(&head->text, SPAN(" HTTP/1.1\r\n"));
    return true;
}

/* Host goes first, and the framing is left to add_framing. */
static bool add_fields(Template *head, Span fields, Catalog *catalog, Error *error)
{
    Span host = fields_find(fields, "Host");
    Field field = {SPAN("Host"), host.data ? host : span_of(catalog->scope.server->authority)};
    bool ok = add_field(head, field, &catalog->scope, error);
    while (ok && fields_next(&fields, &field))
        if (!field_is(field, "Host") && !field_is(field, "Content-Length") &&
            !field_is(field, "Transfer-Encoding"))
            ok = add_field(head, field, &catalog->scope, error);
    return ok;
}

static bool add_chunked_framing(Pattern *pattern, Span fields, Error *error)
{
    Span coding = fields_find(fields, "Transfer-Encoding");
    if (coding.data && !span_equal_nocase(coding, SPAN("chunked")))
        return error_set(error, "Transfer-Encoding can only be 'chunked'; --raw sends any bytes");
    if (fields_find(fields, "Content-Length").data)
        return error_set(error, "a chunked body cannot have a Content-Length header");
    fields_add(&pattern->head.text, SPAN("Transfer-Encoding"), SPAN("chunked"));
    pattern->request.chunk_body = true;
    return true;
}

static bool add_framing(Pattern *pattern, const Draft *draft, Span fields, const SourceSpec *spec,
                        Error *error)
{
    bool has_body = draft->has_body || message_anticipates_body(draft->method);
    if (fields_find(fields, "Transfer-Encoding").data || (spec->chunked && has_body))
        return add_chunked_framing(pattern, fields, error);
    Span typed = fields_find(fields, "Content-Length");
    if (!has_body && !typed.data)
        return true;
    buffer_append(&pattern->head.text, SPAN("Content-Length: "));
    uint64_t length = spec->body_random_bytes ? spec->body_random_bytes : pattern->body.text.length;
    uint64_t claimed = 0;
    if (pattern->body.piece_count)
        template_add_length_piece(&pattern->head);
    else if (!typed.data || (span_to_u64(typed, &claimed) && claimed == length))
        buffer_printf(&pattern->head.text, "%" PRIu64, length);
    else
        return error_set(error,
                         "the Content-Length header says '%.*s', but the body has %" PRIu64
                         " bytes; leave the header out, or use --raw",
                         SPAN_ARGS(typed), length);
    buffer_append(&pattern->head.text, SPAN("\r\n"));
    return true;
}

static bool check_upgrade(const Pattern *pattern, const Draft *draft, Span fields, Error *error)
{
    if (!span_equal(draft->method, SPAN("GET")))
        return error_set(error, "a WebSocket opens with GET, so --method does not apply");
    if (fields_find(fields, "Content-Length").data || fields_find(fields, "Transfer-Encoding").data)
        return error_set(error, "a WebSocket takes no Content-Length or Transfer-Encoding header");
    return !pattern->head.piece_count ||
           error_set(error, "with a WebSocket, placeholders can only be in the message");
}

bool draft_compile(Draft *draft, Catalog *catalog, Pattern *pattern, Error *error)
{
    const SourceSpec *spec = catalog->spec;
    Buffer common = {0}, merged = {0};
    catalog_append_fields(catalog, draft->origin, &common);
    merge_fields(&merged, buffer_span(&draft->fields), buffer_span(&common));
    buffer_free(&common);
    catalog->scope.server = catalog->origins[draft->origin];
    pattern->request.origin = draft->origin;
    bool ok = !grpc_is_meant(draft, spec) || grpc_adopt_draft(draft, &merged, spec, pattern, error);
    Span fields = buffer_span(&merged);
    Span body_type = pattern->grpc ? SPAN("application/json") : fields_find(fields, "Content-Type");
    pattern->body.text = draft->body;
    draft->body = (Buffer){0};
    ok = ok &&
         (draft->query_bytes
              ? template_compile_graphql(&pattern->body, draft->query_bytes, &catalog->scope, error)
              : template_compile_body(&pattern->body, body_type, &catalog->scope, error)) &&
         add_request_line(&pattern->head, draft, &catalog->scope, error) &&
         add_fields(&pattern->head, fields, catalog, error) &&
         (spec->websocket ? check_upgrade(pattern, draft, fields, error)
                          : pattern->grpc || add_framing(pattern, draft, fields, spec, error));
    buffer_free(&merged);
    buffer_append(&pattern->head.text, SPAN("\r\n"));
    pattern_finish(pattern);
    pattern->request.idempotent &= !spec->websocket;
    return ok &&
           (!(spec->http2 || pattern->grpc) || message_check_http2(pattern->request.head, error));
}
