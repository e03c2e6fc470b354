/* What an HTTP/2 server's frames mean for the connection and for the requests in flight. */
#include "base/bounds.h"
#include "base/units.h"
#include "proto/http2_session.h"

enum {
    WAITING_ACKS_MAX = 1000,
    PAUSE_MIN_NS = NS_PER_MS,
    PAUSE_MAX_NS = 16 * NS_PER_MS,
    FRAME_SIZE_SETTING_MAX = (1 << 24) - 1,
    /* RFC 9218's. nghttp2 names it only from 1.48 on. */
    SETTINGS_NO_RFC7540_PRIORITIES = 9,
};

static void fail_connection(Http2Session *session, uint32_t code, const char *why)
{
    session->fault = http2_malformed(code, why);
}

/* Fails one request whose response breaks a rule. The others go on. */
static void fail_stream(Http2Session *session, Http2Stream *stream, uint32_t code, const char *why)
{
    ClientContext *context = session->context;
    error_format(&context->detail, "%s", why);
    context->events.failed(context, session->client, http2_reset(session, stream, code),
                           CAUSE_MALFORMED);
}

/* The stream of the frame being read, or NULL if that has ended or the frame has none. */
static Http2Stream *stream_of_frame(const Http2Session *session)
{
    return session->frame_stream && session->frame_stream->exchange ? session->frame_stream : NULL;
}

static void find_stream_of_frame(Http2Session *session)
{
    session->frame_stream = http2_streams_find(&session->streams, session->reader.frame.stream_id);
}

/* Responses. */

static void end_response(Http2Session *session, Http2Stream *stream)
{
    const char *fault = http2_body_end(&stream->body);
    if (fault) {
        fail_stream(session, stream, NGHTTP2_PROTOCOL_ERROR, fault);
        return;
    }
    session->resume_ns = session->next_pause_ns = 0;
    bool is_early = http2_unsent_body_bytes(stream->exchange) > 0;
    Exchange *exchange = is_early ? http2_reset(session, stream, NGHTTP2_CANCEL)
                                  : http2_streams_end(&session->streams, stream);
    session->context->events.done(session->context, session->client, exchange);
}

/* Priorities mean nothing to a client, but they must be valid. */
static void take_priority(Http2Session *session, Span *content)
{
    Span priority = span_take(content, HTTP2_PRIORITY_BYTES);
    if (http2_take_31_bits(&priority) == session->reader.frame.stream_id)
        fail_connection(session, NGHTTP2_PROTOCOL_ERROR, "a stream depends on itself");
}

static void take_headers(Http2Session *session, Span content)
{
    ClientContext *context = session->context;
    const Http2Reader *reader = &session->reader;
    Http2Stream *stream = stream_of_frame(session);
    if (stream) /* the first frame's header was counted when it came */
        exchange_count_received(context, stream->exchange,
                                content.length + reader->overhead_bytes - HTTP2_FRAME_HEADER_BYTES);
    if (reader->frame.flags & NGHTTP2_FLAG_PRIORITY)
        take_priority(session, &content);
    if (session->fault.cause)
        return;
    Http2Block block;
    session->fault = http2_decode(&session->decoder, context->shared, context, content, &block);
    if (session->fault.cause || !stream)
        return;
    bool is_last = reader->frame.flags & NGHTTP2_FLAG_END_STREAM;
    const char *fault = http2_take_block(context, stream->exchange, &stream->body, &block, is_last);
    if (fault)
        fail_stream(session, stream, NGHTTP2_PROTOCOL_ERROR, fault);
    else if (is_last)
        end_response(session, stream);
}

static void take_data(Http2Session *session, Span bytes)
{
    Http2Stream *stream = stream_of_frame(session);
    if (!stream)
        return;
    const char *fault = http2_take_body(session->context, stream->exchange, &stream->body, bytes);
    if (fault)
        fail_stream(session, stream, NGHTTP2_PROTOCOL_ERROR, fault);
    else if (stream->exchange->is_unwanted)
        session->context->events.done(session->context, session->client,
                                      http2_reset(session, stream, NGHTTP2_CANCEL));
}

/* Counts the frame against one of our windows, and restores the window once half of it is used. */
static void use_window(Http2Session *session, int32_t stream_id, uint32_t *used_bytes)
{
    *used_bytes += session->reader.frame.length;
    if (*used_bytes >= HTTP2_WINDOW_BYTES / 2) {
        http2_widen_window(session, stream_id, *used_bytes);
        *used_bytes = 0;
    }
}

static void end_data(Http2Session *session)
{
    use_window(session, 0, &session->used_window_bytes);
    Http2Stream *stream = stream_of_frame(session);
    if (!stream)
        return;
    exchange_count_received(session->context, stream->exchange, session->reader.overhead_bytes);
    if (session->reader.frame.flags & NGHTTP2_FLAG_END_STREAM)
        end_response(session, stream);
    else
        use_window(session, stream->id, &stream->used_window_bytes);
}

/*
 * A server may go on counting a stream against its limit for a moment after it has ended it, as
 * gRPC's C library does. Retries with no wait between them could all be used up in that moment. So
 * only the first is immediate, and the waits then double until a response ends.
 */
static void pause_after_refusal(Http2Session *session)
{
    session->resume_ns = session->context->now_ns + session->next_pause_ns;
    session->next_pause_ns = min_ns(max_ns(2 * session->next_pause_ns, PAUSE_MIN_NS), PAUSE_MAX_NS);
}

/* The server has given up a stream. */
static void abandon(Http2Session *session, Http2Stream *stream, uint32_t code)
{
    ClientContext *context = session->context;
    Exchange *exchange = http2_streams_end(&session->streams, stream);
    if (code == NGHTTP2_REFUSED_STREAM && !exchange->received_bytes) {
        pause_after_refusal(session);
        context->events.refused(context, session->client, exchange);
        return;
    }
    error_format(&context->detail, "%s", nghttp2_http2_strerror(code));
    context->events.failed(context, session->client, exchange, CAUSE_STREAM_RESET);
}

static void take_reset(Http2Session *session, Span content)
{
    Http2Stream *stream = stream_of_frame(session);
    if (stream)
        abandon(session, stream, http2_take_number(&content, 4));
}

/* The connection. */

static const char WINDOW_TOO_LARGE[] = "a window grows to 2 GiB or more";

static void acknowledge(Http2Session *session, Span payload)
{
    if (++session->waiting_acks > WAITING_ACKS_MAX) {
        fail_connection(session, NGHTTP2_ENHANCE_YOUR_CALM,
                        "the server asks for answers faster than it reads them");
        return;
    }
    Http2Frame frame = {.length = (uint32_t)payload.length,
                        .type = session->reader.frame.type,
                        .flags = NGHTTP2_FLAG_ACK};
    memcpy(http2_queue_frame(session, frame), payload.data, payload.length);
}

/* The change applies to the streams that are open too (RFC 9113, 6.9.2). */
static void set_new_stream_room(Http2Session *session, uint32_t bytes)
{
    bool fits = bytes <= NGHTTP2_MAX_WINDOW_SIZE;
    for (uint32_t i = 0; i < session->streams.count; i++) {
        Http2Stream *stream = &session->streams.items[i];
        stream->send_room_bytes += (int64_t)bytes - session->new_stream_room_bytes;
        fits &= !stream->exchange || stream->send_room_bytes <= NGHTTP2_MAX_WINDOW_SIZE;
    }
    session->new_stream_room_bytes = bytes;
    if (!fits)
        fail_connection(session, NGHTTP2_FLOW_CONTROL_ERROR, WINDOW_TOO_LARGE);
}

static bool is_valid_setting(uint32_t id, uint32_t value)
{
    switch (id) {
    case NGHTTP2_SETTINGS_ENABLE_PUSH:
        return value == 0;
    case NGHTTP2_SETTINGS_MAX_FRAME_SIZE:
        return value >= HTTP2_SENT_FRAME_MAX_BYTES && value <= FRAME_SIZE_SETTING_MAX;
    case NGHTTP2_SETTINGS_ENABLE_CONNECT_PROTOCOL:
    case SETTINGS_NO_RFC7540_PRIORITIES:
        return value <= 1;
    default:
        return true;
    }
}

static void take_settings(Http2Session *session, Span content)
{
    while (content.length && !session->fault.cause) {
        uint32_t id = http2_take_number(&content, 2), value = http2_take_number(&content, 4);
        if (!is_valid_setting(id, value))
            fail_connection(session, NGHTTP2_PROTOCOL_ERROR, "a setting's value is not valid");
        else if (id == NGHTTP2_SETTINGS_HEADER_TABLE_SIZE)
            http2_encoder_limit_table(&session->encoder, value);
        else if (id == NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS)
            session->stream_limit = value;
        else if (id == NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE)
            set_new_stream_room(session, value);
    }
    if (session->fault.cause)
        return;
    acknowledge(session, SPAN(""));
    session->greeted = true;
    client_limit_streams(session->context, session->client, session->stream_limit);
}

static void take_settings_ack(Http2Session *session, Span content)
{
    if (content.length)
        fail_connection(session, NGHTTP2_FRAME_SIZE_ERROR, "an ACK of SETTINGS has settings");
    else if (session->settings_acked)
        fail_connection(session, NGHTTP2_PROTOCOL_ERROR, "SETTINGS are acknowledged twice");
    session->settings_acked = true;
}

static void take_window_update(Http2Session *session, Span content)
{
    int32_t bytes = http2_take_31_bits(&content);
    Http2Stream *stream = stream_of_frame(session);
    if (stream) {
        stream->send_room_bytes += bytes;
        if (!bytes)
            fail_stream(session, stream, NGHTTP2_PROTOCOL_ERROR, "its window grows by 0");
        else if (stream->send_room_bytes > NGHTTP2_MAX_WINDOW_SIZE)
            fail_stream(session, stream, NGHTTP2_FLOW_CONTROL_ERROR, WINDOW_TOO_LARGE);
    } else if (!session->reader.frame.stream_id) {
        session->send_room_bytes += bytes;
        if (!bytes)
            fail_connection(session, NGHTTP2_PROTOCOL_ERROR, "the connection's window grows by 0");
        else if (session->send_room_bytes > NGHTTP2_MAX_WINDOW_SIZE)
            fail_connection(session, NGHTTP2_FLOW_CONTROL_ERROR, WINDOW_TOO_LARGE);
    }
}

static void take_goaway(Http2Session *session, Span content)
{
    int32_t last_id = http2_take_31_bits(&content);
    if (last_id > session->last_accepted_id || (last_id && last_id % 2 == 0)) {
        fail_connection(session, NGHTTP2_PROTOCOL_ERROR, "GOAWAY names a stream that it cannot");
        return;
    }
    session->last_accepted_id = last_id;
    session->goaway_code = http2_take_number(&content, 4);
    for (uint32_t i = 0; i < session->streams.count; i++) {
        Http2Stream *stream = &session->streams.items[i];
        if (stream->exchange && stream->id > last_id)
            abandon(session, stream, NGHTTP2_REFUSED_STREAM);
    }
    http2_go_away(session);
}

/* Frames. */

/* With push off, the only streams are ours. One that has ended may still get frames. */
static bool names_unopened_stream(const Http2Session *session, Http2Frame frame)
{
    bool needs_opened = frame.type == NGHTTP2_DATA || frame.type == NGHTTP2_HEADERS ||
                        frame.type == NGHTTP2_RST_STREAM || frame.type == NGHTTP2_WINDOW_UPDATE;
    return needs_opened && frame.stream_id &&
           (frame.stream_id % 2 == 0 || frame.stream_id > session->streams.newest_id);
}

static void begin_frame(Http2Session *session)
{
    Http2Frame frame = session->reader.frame;
    Http2Stream *stream = stream_of_frame(session);
    if (frame.type == NGHTTP2_PUSH_PROMISE)
        fail_connection(session, NGHTTP2_PROTOCOL_ERROR, "the server pushes, though push is off");
    else if (names_unopened_stream(session, frame))
        fail_connection(session, NGHTTP2_PROTOCOL_ERROR, "a frame is on a stream that never began");
    else if (stream && frame.type == NGHTTP2_HEADERS)
        exchange_count_received(session->context, stream->exchange, HTTP2_FRAME_HEADER_BYTES);
    else if (stream && frame.type == NGHTTP2_DATA && !stream->exchange->status)
        fail_stream(session, stream, NGHTTP2_PROTOCOL_ERROR, "its body comes before its head");
}

static void end_frame(Http2Session *session, Span content)
{
    bool is_ack = session->reader.frame.flags & NGHTTP2_FLAG_ACK;
    switch (session->reader.frame.type) {
    case NGHTTP2_DATA:
        end_data(session);
        break;
    case NGHTTP2_HEADERS:
        take_headers(session, content);
        break;
    case NGHTTP2_PRIORITY:
        take_priority(session, &content);
        break;
    case NGHTTP2_RST_STREAM:
        take_reset(session, content);
        break;
    case NGHTTP2_SETTINGS:
        if (is_ack)
            take_settings_ack(session, content);
        else
            take_settings(session, content);
        break;
    case NGHTTP2_PING:
        if (!is_ack)
            acknowledge(session, content);
        break;
    case NGHTTP2_GOAWAY:
        take_goaway(session, content);
        break;
    case NGHTTP2_WINDOW_UPDATE:
        take_window_update(session, content);
        break;
    default: /* an extension, which is to be ignored */
        break;
    }
}

void http2_take_bytes(Http2Session *session, Span bytes)
{
    find_stream_of_frame(session); /* a frame may be half read, and its stream may have moved */
    while (!session->fault.cause) {
        Span content = {0};
        switch (http2_reader_next(&session->reader, &bytes, &content)) {
        case HTTP2_NEEDS_BYTES:
            return;
        case HTTP2_FRAME_BEGINS:
            find_stream_of_frame(session);
            begin_frame(session);
            break;
        case HTTP2_DATA_COMES:
            take_data(session, content);
            break;
        case HTTP2_FRAME_ENDS:
            end_frame(session, content);
            break;
        case HTTP2_FRAME_BREAKS:
            session->fault = session->reader.fault;
            break;
        }
    }
}
