#include "proto/http2_fields.h"

#include <ctype.h>

#include "base/memory.h"

enum { PSEUDO_FIELDS_MAX = 4 };

void http2_scratch_free(Http2Scratch *scratch)
{
    buffer_free(&scratch->items);
    buffer_free(&scratch->text);
    buffer_free(&scratch->block);
}

static nghttp2_nv field(Span name, Span value)
{
    return (nghttp2_nv){(uint8_t *)name.data, (uint8_t *)(value.length ? value.data : ""),
                        name.length, value.length, NGHTTP2_NV_FLAG_NONE};
}

/* Such a field has no place in HTTP/2. The name is in lower case. */
static bool is_about_the_connection(Span name, Span value)
{
    static const Span NAMES[] = {{"connection", 10},
                                 {"keep-alive", 10},
                                 {"upgrade", 7},
                                 {"proxy-connection", 16},
                                 {"transfer-encoding", 17}};
    for (size_t i = 0; i < COUNT_OF(NAMES); i++)
        if (span_equal(name, NAMES[i]))
            return true;
    return span_equal(name, SPAN("te")) && !span_equal_nocase(value, SPAN("trailers"));
}

/* Splits "http://host/path", as sent to a proxy, and leaves any other target whole. */
static Span path_of(Span target, Span *authority)
{
    const char *slashes =
        target.data[0] == '/' ? NULL : memmem(target.data, target.length, "://", 3);
    if (!slashes)
        return target;
    span_take(&target, (size_t)(slashes + 3 - target.data));
    const char *path = memchr(target.data, '/', target.length);
    *authority = span_take(&target, path ? (size_t)(path - target.data) : target.length);
    return target.length ? target : SPAN("/");
}

/* Writes at `*room`, and moves it on. */
static Span lower_case_copy(Span name, char **room)
{
    Span copy = {*room, name.length};
    for (size_t i = 0; i < name.length; i++)
        *(*room)++ = (char)tolower((unsigned char)name.data[i]);
    return copy;
}

Http2Fields http2_fields_of(Http2Scratch *scratch, Span head, Span scheme)
{
    Span line = span_trim(span_cut(&head, '\n')), authority = {0};
    Span method = span_cut(&line, ' '), target = span_cut(&line, ' ');
    if (!http1_is_token(method) || !target.length)
        return (Http2Fields){0};

    scratch->text.length = 0;
    char *names = buffer_reserve(&scratch->text, head.length + 1);

    /* The pseudo-fields come first but are known last, so they fill this room from its end. */
    Buffer *items = &scratch->items;
    items->length = 0;
    buffer_reserve(items, PSEUDO_FIELDS_MAX * sizeof(nghttp2_nv));
    items->length = PSEUDO_FIELDS_MAX * sizeof(nghttp2_nv);
    while ((line = span_trim(span_cut(&head, '\n'))).length) {
        Span name = span_cut(&line, ':'), value = span_trim(line);
        if (!http1_is_token(name))
            return (Http2Fields){0};
        name = lower_case_copy(name, &names);
        nghttp2_nv next = field(name, value);
        if (span_equal(name, SPAN("host")))
            authority = value;
        else if (!is_about_the_connection(name, value) && !span_equal(name, SPAN("http2-settings")))
            buffer_append(items, (Span){(const char *)&next, sizeof next});
    }

    nghttp2_nv *all = (nghttp2_nv *)items->data, *first = all + PSEUDO_FIELDS_MAX;
    if (span_equal(method, SPAN("CONNECT"))) {
        authority = target;
    } else {
        *--first = field(SPAN(":path"), path_of(target, &authority));
        *--first = field(SPAN(":scheme"), scheme);
    }
    if (authority.length)
        *--first = field(SPAN(":authority"), authority);
    *--first = field(SPAN(":method"), method);
    return (Http2Fields){first, items->length / sizeof *all - (size_t)(first - all)};
}

void http2_append_traceparent(Buffer *out, TraceId id)
{
    char *at = stpcpy(buffer_reserve(out, HTTP2_TRACEPARENT_BYTES), TRACEPARENT_NAME);
    *at++ = TRACEPARENT_BYTES;
    trace_id_put_parent(id, at);
    out->length += HTTP2_TRACEPARENT_BYTES;
}

/* The `take_` functions give the rule that the field breaks, or NULL. */

static const char *take_pseudo_field(Http2Block *block, Span name, Span value)
{
    if (!span_equal(name, SPAN(":status")) || block->status || block->has_plain_field)
        return "a pseudo-field is unknown, repeated or late";
    uint64_t status;
    /* HTTP/2 has no upgrades, so it has no 101 (section 8.6). */
    if (value.length != 3 || !span_to_u64(value, &status) || status < 100 || status == 101)
        return "its :status is not valid";
    block->status = (uint16_t)status;
    return NULL;
}

static const char *take_plain_field(Http2Block *block, Span name, Span value)
{
    block->has_plain_field = true;
    if (is_about_the_connection(name, value))
        return "it has a field about the connection, which only HTTP/1 allows";
    if (span_equal(name, SPAN("content-encoding")))
        block->encoded |= value.length && !span_equal_nocase(value, SPAN("identity"));
    if (span_equal(name, SPAN("content-length"))) {
        if (block->has_content_length || !span_to_u64(value, &block->content_length) ||
            block->content_length > INT64_MAX || (block->status == 204 && block->content_length))
            return "its content-length is repeated or not valid";
        block->has_content_length = true;
    }
    return NULL;
}

/* In `wanted`, this is followed by the name and the value. */
typedef struct {
    uint32_t name, value;
} FieldLengths;

void http2_block_add(Http2Block *block, const ClientContext *context, Buffer *wanted, Span name,
                     Span value)
{
    if (block->fault)
        return;
    if (!nghttp2_check_header_name((const uint8_t *)name.data, name.length) ||
        !nghttp2_check_header_value((const uint8_t *)value.data, value.length)) {
        block->fault = "a field has a character that is not allowed";
        return;
    }
    if (name.data[0] == ':') {
        block->fault = take_pseudo_field(block, name, value);
        return;
    }
    /* White space around a value breaks RFC 9113, but servers send it, and HTTP/1.1 allows it. */
    value = span_trim(value);
    block->fault = take_plain_field(block, name, value);
    if (client_wants_field(context, name, value)) {
        FieldLengths lengths = {(uint32_t)name.length, (uint32_t)value.length};
        buffer_append(wanted, (Span){(const char *)&lengths, sizeof lengths});
        buffer_append(wanted, name);
        buffer_append(wanted, value);
        block->wanted = buffer_span(wanted);
    }
}

static const char WRONG_LENGTH[] = "its body's length is not what its head calls for";

static void raise_fields(ClientContext *context, Exchange *exchange, Span fields,
                         void (*event)(ClientContext *, Exchange *, Span, Span))
{
    while (fields.length) {
        FieldLengths lengths;
        memcpy(&lengths, span_take(&fields, sizeof lengths).data, sizeof lengths);
        Span name = span_take(&fields, lengths.name);
        event(context, exchange, name, span_take(&fields, lengths.value));
    }
}

static const char *take_head(ClientContext *context, Exchange *exchange, Http2Body *body,
                             const Http2Block *block, bool is_last)
{
    if (block->status >= 200)
        exchange->status = block->status;
    if (block->fault)
        return block->fault;
    if (!block->status)
        return "it has no :status";
    if (block->status < 200 && block->has_content_length)
        return "an interim head has a content-length";
    if (block->status < 200)
        return is_last ? "it ends with an interim status" : NULL;
    bool is_tunnel = exchange->request.is_connect && block->status < 300;
    if (exchange->request.is_head || block->status == 204 || block->status == 304)
        body->promised_bytes = 0;
    else if (block->has_content_length && !is_tunnel)
        body->promised_bytes = block->content_length;
    exchange->encoded = block->encoded;
    raise_fields(context, exchange, block->wanted, context->events.field);
    return NULL;
}

static const char *take_trailers(ClientContext *context, Exchange *exchange, Http2Body *body,
                                 const Http2Block *block, bool is_last)
{
    if (block->fault)
        return block->fault;
    if (block->status || !is_last)
        return "a second head follows the final one";
    if (block->has_content_length && block->content_length != body->bytes)
        return WRONG_LENGTH;
    raise_fields(context, exchange, block->wanted, context->events.trailer);
    return NULL;
}

const char *http2_take_block(ClientContext *context, Exchange *exchange, Http2Body *body,
                             const Http2Block *block, bool is_last)
{
    return exchange->status ? take_trailers(context, exchange, body, block, is_last)
                            : take_head(context, exchange, body, block, is_last);
}

const char *http2_take_body(ClientContext *context, Exchange *exchange, Http2Body *body, Span bytes)
{
    body->bytes += bytes.length;
    if (body->bytes > body->promised_bytes)
        return WRONG_LENGTH;
    exchange_count_received(context, exchange, bytes.length);
    if (context->want_body)
        context->events.body(context, exchange, bytes);
    return NULL;
}

const char *http2_body_end(const Http2Body *body)
{
    bool is_whole = body->promised_bytes == UINT64_MAX || body->bytes == body->promised_bytes;
    return is_whole ? NULL : WRONG_LENGTH;
}
