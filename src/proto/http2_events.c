/* What an HTTP/2 server's frames mean for the requests in flight. */
#include "base/bounds.h"
#include "proto/http2_session.h"

enum { FIELD_OVERHEAD_BYTES = 32 /* as SETTINGS_MAX_HEADER_LIST_SIZE counts it */ };

Exchange *http2_exchange_of(Http2Session *session, int32_t stream_id)
{
    if (stream_id != session->latest_id) {
        session->latest_id = stream_id;
        session->latest = nghttp2_session_get_stream_user_data(session->library, stream_id);
    }
    return session->latest;
}

void http2_detach(Http2Session *session, const Exchange *exchange)
{
    nghttp2_session_set_stream_user_data(session->library, exchange->stream_id, NULL);
    session->latest_id = exchange->stream_id;
    session->latest = NULL;
}

void http2_fail(Http2Session *session, Cause cause, Span why)
{
    if (session->failure)
        return;
    session->failure = session->greeted ? cause : CAUSE_NOT_HTTP2;
    why = session->greeted ? why : SPAN("its first bytes are not a SETTINGS frame");
    error_format(&session->context->detail, "%.*s", SPAN_ARGS(why));
}

Exchange *http2_first_waiting(const Http2Session *session)
{
    ListNode *node = &session->client->exchanges;
    for (uint32_t i = 0; i < session->waiting_count; i++)
        node = node->previous;
    return CONTAINER_OF(node, Exchange, node);
}

void http2_go_away(Http2Session *session)
{
    Client *client = session->client;
    session->going_away = client->draining = true;
    ListNode *node = session->waiting_count ? &http2_first_waiting(session)->node : NULL;
    for (; session->waiting_count; session->waiting_count--) {
        Exchange *exchange = CONTAINER_OF(node, Exchange, node);
        node = node->next;
        session->context->events.refused(session->context, client, exchange);
    }
}

static int on_block_begin(nghttp2_session *library, const nghttp2_frame *frame, void *owner)
{
    (void)library;
    Http2Session *session = owner;
    session->block_bytes = 0;
    Exchange *exchange = http2_exchange_of(session, frame->hd.stream_id);
    session->block = exchange && exchange->status ? HTTP2_BLOCK_TRAILERS : HTTP2_BLOCK_INTERIM;
    if (exchange)
        exchange_count_received(session->context, exchange, HTTP2_FRAME_HEADER_BYTES);
    return 0;
}

/* nghttp2 lets through no other pseudo-field than :status, but any three digits in it. */
static int take_status(Http2Session *session, Exchange *exchange, Span digits)
{
    uint64_t status;
    if (!span_to_u64(digits, &status) || status < 100) {
        nghttp2_submit_rst_stream(session->library, 0, exchange->stream_id, NGHTTP2_PROTOCOL_ERROR);
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    }
    if (status >= 200) {
        session->block = HTTP2_BLOCK_HEAD;
        exchange->status = (uint16_t)status;
    }
    return 0;
}

static void take_field(Http2Session *session, Exchange *exchange, Span name, Span value)
{
    ClientContext *context = session->context;
    if (session->block == HTTP2_BLOCK_HEAD) {
        if (span_equal(name, SPAN("content-encoding")))
            exchange->encoded |= value.length && !span_equal_nocase(value, SPAN("identity"));
        if (client_wants_field(context, name, value))
            context->events.field(context, exchange, name, value);
    } else if (session->block == HTTP2_BLOCK_TRAILERS && client_wants_field(context, name, value)) {
        context->events.trailer(context, exchange, name, value);
    }
}

/* NOLINTNEXTLINE(readability-function-size): nghttp2 sets the parameters */
static int on_field(nghttp2_session *library, const nghttp2_frame *frame, const uint8_t *name,
                    size_t name_length, const uint8_t *value, size_t value_length, uint8_t flags,
                    void *owner)
{
    (void)library, (void)flags;
    Http2Session *session = owner;
    session->block_bytes += name_length + value_length + FIELD_OVERHEAD_BYTES;
    if (session->block_bytes > HTTP1_RESPONSE_HEAD_MAX_BYTES) {
        http2_fail(session, CAUSE_HEADERS_TOO_LARGE, SPAN("more than 1 MiB, decoded"));
        return NGHTTP2_ERR_CALLBACK_FAILURE;
    }
    Exchange *exchange = http2_exchange_of(session, frame->hd.stream_id);
    if (!exchange)
        return 0;
    Span text = {(const char *)value, value_length};
    if (name[0] == ':')
        return take_status(session, exchange, text);
    take_field(session, exchange, (Span){(const char *)name, name_length}, text);
    return 0;
}

/* White space around a value breaks RFC 9113, but servers send it, and HTTP/1.1 allows it. */
/* NOLINTNEXTLINE(readability-function-size): nghttp2 sets the parameters */
static int on_invalid_field(nghttp2_session *library, const nghttp2_frame *frame,
                            const uint8_t *name, size_t name_length, const uint8_t *value,
                            size_t value_length, uint8_t flags, void *owner)
{
    if (!nghttp2_check_header_name(name, name_length) || name[0] == ':' ||
        !nghttp2_check_header_value(value, value_length))
        return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    Span trimmed = span_trim((Span){(const char *)value, value_length});
    return on_field(library, frame, name, name_length, (const uint8_t *)trimmed.data,
                    trimmed.length, flags, owner);
}

static int on_data(nghttp2_session *library, uint8_t flags, int32_t stream_id, const uint8_t *data,
                   size_t length, void *owner)
{
    (void)library, (void)flags;
    Http2Session *session = owner;
    ClientContext *context = session->context;
    Exchange *exchange = http2_exchange_of(session, stream_id);
    if (!exchange)
        return 0;
    exchange_count_received(context, exchange, length);
    if (context->want_body)
        context->events.body(context, exchange, (Span){(const char *)data, length});
    return 0;
}

static void take_response_frame(Http2Session *session, const nghttp2_frame *frame)
{
    const nghttp2_frame_hd *header = &frame->hd;
    Exchange *exchange = http2_exchange_of(session, header->stream_id);
    if (!exchange)
        return;
    /* The rest was counted as it came: a DATA frame's data, and a HEADERS frame's header. */
    exchange_count_received(session->context, exchange,
                            header->type == NGHTTP2_DATA
                                ? HTTP2_FRAME_HEADER_BYTES + frame->data.padlen
                                : header->length);
    if (!(header->flags & NGHTTP2_FLAG_END_STREAM))
        return;
    http2_detach(session, exchange);
    if (exchange->body_put_bytes < exchange->request.body.length) /* answered early */
        nghttp2_submit_rst_stream(session->library, 0, header->stream_id, NGHTTP2_CANCEL);
    session->context->events.done(session->context, session->client, exchange);
}

/* A stream ended without a whole response: fails or refuses its exchange, if it still has one. */
static void abandon(Http2Session *session, int32_t stream_id, uint32_t code, Cause cause)
{
    ClientContext *context = session->context;
    Exchange *exchange = http2_exchange_of(session, stream_id);
    if (!exchange)
        return;
    http2_detach(session, exchange);
    if (code == NGHTTP2_REFUSED_STREAM && !exchange->received_bytes) {
        context->events.refused(context, session->client, exchange);
        return;
    }
    if (code == NGHTTP2_REFUSED_STREAM)
        cause = CAUSE_STREAM_RESET;
    error_format(&context->detail, "%s%s", nghttp2_http2_strerror(code),
                 cause == CAUSE_MALFORMED ? ": its fields, length or frames break HTTP/2's rules"
                                          : "");
    context->events.failed(context, session->client, exchange, cause);
}

static void take_settings(Http2Session *session)
{
    session->greeted = true;
    session->stream_limit = nghttp2_session_get_remote_settings(
        session->library, NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS);
    /* With a limit of 0, one request waits here until that is raised or its time is up. */
    session->client->capacity =
        (uint32_t)max_u64(1, min_u64(session->context->depth, session->stream_limit));
}

/* nghttp2 then closes, as refused, the streams that were not accepted. */
static void take_goaway(Http2Session *session, const nghttp2_goaway *goaway)
{
    session->goaway_code = goaway->error_code;
    http2_go_away(session);
}

static int on_frame(nghttp2_session *library, const nghttp2_frame *frame, void *owner)
{
    (void)library;
    Http2Session *session = owner;
    uint8_t type = frame->hd.type;
    if (type == NGHTTP2_HEADERS || type == NGHTTP2_DATA)
        take_response_frame(session, frame);
    else if (type == NGHTTP2_RST_STREAM)
        abandon(session, frame->hd.stream_id, frame->rst_stream.error_code, CAUSE_STREAM_RESET);
    else if (type == NGHTTP2_SETTINGS && !(frame->hd.flags & NGHTTP2_FLAG_ACK))
        take_settings(session);
    else if (type == NGHTTP2_GOAWAY)
        take_goaway(session, &frame->goaway);
    return 0;
}

/* A stream that still has its exchange was refused by GOAWAY, or reset by nghttp2 as malformed. */
static int on_stream_close(nghttp2_session *library, int32_t stream_id, uint32_t code, void *owner)
{
    (void)library;
    Http2Session *session = owner;
    session->stream_count--;
    abandon(session, stream_id, code, CAUSE_MALFORMED);
    return 0;
}

/* nghttp2 reports a connection error only by sending GOAWAY. */
static int on_frame_sent(nghttp2_session *library, const nghttp2_frame *frame, void *owner)
{
    (void)library;
    const nghttp2_goaway *goaway = &frame->goaway;
    if (frame->hd.type == NGHTTP2_GOAWAY && goaway->error_code != NGHTTP2_NO_ERROR)
        http2_fail(owner, CAUSE_MALFORMED,
                   goaway->opaque_data_len
                       ? (Span){(const char *)goaway->opaque_data, goaway->opaque_data_len}
                       : span_of(nghttp2_http2_strerror(goaway->error_code)));
    return 0;
}

void http2_events_attach(nghttp2_session_callbacks *callbacks)
{
    nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, on_block_begin);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_field);
    nghttp2_session_callbacks_set_on_invalid_header_callback(callbacks, on_invalid_field);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_close);
    nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, on_frame_sent);
}
