#include "proto/http3_streams.h"

enum { CONTROL_STREAM, PUSH_STREAM, ENCODER_STREAM, DECODER_STREAM };
enum { SETTING_MAX_FIELD_SECTION_SIZE = 0x06, CONTROL_FRAME_MAX_BYTES = 16 * 1024 };

static const Http3Fault NO_FAULT = {0};

static Http3Fault unexpected(const char *why)
{
    return http3_malformed(NGHTTP3_H3_FRAME_UNEXPECTED, why);
}

static Http3Fault unasked_push(void)
{
    return http3_malformed(NGHTTP3_H3_ID_ERROR, "the server pushes, though push is off");
}

/* Responses. */

static Http3Fault message_fault(const char *why)
{
    return why ? http3_malformed(NGHTTP3_H3_MESSAGE_ERROR, why) : NO_FAULT;
}

static Http3Fault begin_response_frame(const Http3Response *response, const Exchange *exchange)
{
    uint64_t type = response->reader.type;
    if (!http3_is_known_frame(type))
        return NO_FAULT;
    if (type == HTTP3_PUSH_PROMISE)
        return unasked_push();
    if (type != HTTP3_DATA && type != HTTP3_HEADERS)
        return unexpected("a response has a frame that has no place in one");
    if (response->has_trailers)
        return unexpected("a response goes on after its trailers");
    if (type == HTTP3_DATA && !exchange->status)
        return unexpected("a body comes before its head");
    if (type == HTTP3_HEADERS && response->reader.missing_bytes > HTTP1_RESPONSE_HEAD_MAX_BYTES)
        return (Http3Fault){CAUSE_HEADERS_TOO_LARGE, NGHTTP3_H3_EXCESSIVE_LOAD, "more than 1 MiB"};
    return NO_FAULT;
}

static Http3Fault take_headers(Http3Response *response, ClientContext *context, Exchange *exchange,
                               Span payload)
{
    Http2Block block;
    Http3Fault fault = http3_decode(context->shared, context, payload, &block);
    if (fault.cause)
        return fault;
    /* A frame does not say whether it is the last, but nothing may follow trailers. */
    response->has_trailers = exchange->status != 0;
    return message_fault(
        http2_take_block(context, exchange, &response->body, &block, response->has_trailers));
}

static Http3Fault take_step(Http3Response *response, ClientContext *context, Exchange *exchange,
                            Http3Step step, Span part)
{
    Http3Reader *reader = &response->reader;
    if (step == HTTP3_FRAME_BEGINS)
        return begin_response_frame(response, exchange);
    if (reader->type == HTTP3_DATA && part.length)
        return message_fault(http2_take_body(context, exchange, &response->body, part));
    if (reader->type != HTTP3_HEADERS)
        return NO_FAULT;
    Span payload = http3_reader_gather(reader, part);
    return step == HTTP3_FRAME_ENDS ? take_headers(response, context, exchange, payload) : NO_FAULT;
}

Http3Fault http3_response_take(Http3Response *response, ClientContext *context, Exchange *exchange,
                               Span bytes, bool is_last)
{
    Http3Reader *reader = &response->reader;
    for (Http3Step step = HTTP3_FRAME_BEGINS; step != HTTP3_NEEDS_BYTES;) {
        Span part = {0};
        size_t before_bytes = bytes.length;
        step = http3_reader_next(reader, &bytes, &part);
        /* http2_take_body counts the bytes of the body. */
        size_t body_bytes = reader->type == HTTP3_DATA ? part.length : 0;
        exchange_count_received(context, exchange, before_bytes - bytes.length - body_bytes);
        Http3Fault fault = step == HTTP3_NEEDS_BYTES
                               ? NO_FAULT
                               : take_step(response, context, exchange, step, part);
        if (fault.cause || exchange->is_unwanted)
            return fault;
    }
    if (!is_last)
        return NO_FAULT;
    if (!http3_reader_is_between_frames(reader))
        return http3_malformed(NGHTTP3_H3_FRAME_ERROR, "a response ends inside a frame");
    return message_fault(exchange->status ? http2_body_end(&response->body)
                                          : "it ends without a final status");
}

/* The server's own streams. */

static Http3Fault begin_control_frame(Http3Control *control, const Http3Reader *reader)
{
    bool is_first = !control->has_settings;
    control->has_settings = true;
    if (is_first && reader->type != HTTP3_SETTINGS)
        return http3_malformed(NGHTTP3_H3_MISSING_SETTINGS, "the server sent no SETTINGS");
    if (!http3_is_known_frame(reader->type))
        return NO_FAULT;
    if (reader->type == HTTP3_CANCEL_PUSH)
        return unasked_push();
    if (!is_first && reader->type != HTTP3_GOAWAY)
        return unexpected("the control stream has a frame that has no place there");
    if (reader->missing_bytes > CONTROL_FRAME_MAX_BYTES)
        return http3_malformed(NGHTTP3_H3_EXCESSIVE_LOAD, "a control frame is over 16 KiB");
    return NO_FAULT;
}

/* None of them changes what we do, but they must be valid. */
static Http3Fault take_settings(Span payload)
{
    for (uint64_t id, value; payload.length;) {
        if (!quic_varint_take(&payload, &id) || !quic_varint_take(&payload, &value))
            return http3_malformed(NGHTTP3_H3_FRAME_ERROR, "SETTINGS end inside a setting");
        if (id >= 0x02 && id <= 0x05)
            return http3_malformed(NGHTTP3_H3_SETTINGS_ERROR, "a setting is one of HTTP/2's");
    }
    return NO_FAULT;
}

static Http3Fault take_goaway(Http3Control *control, Span payload)
{
    uint64_t id;
    if (!quic_varint_take(&payload, &id) || payload.length)
        return http3_malformed(NGHTTP3_H3_FRAME_ERROR, "GOAWAY is not one number");
    if (id % 4 || (control->goes_away && id > control->refused_from_id))
        return http3_malformed(NGHTTP3_H3_ID_ERROR, "GOAWAY names a stream that it cannot");
    control->goes_away = true;
    control->refused_from_id = id;
    return NO_FAULT;
}

static Http3Fault take_control(Http3Control *control, Http3Reader *reader, Span bytes)
{
    Http3Fault fault = NO_FAULT;
    Span part;
    for (Http3Step step;
         !fault.cause && (step = http3_reader_next(reader, &bytes, &part)) != HTTP3_NEEDS_BYTES;) {
        if (step == HTTP3_FRAME_BEGINS) {
            fault = begin_control_frame(control, reader);
        } else if (http3_is_known_frame(reader->type)) {
            Span payload = http3_reader_gather(reader, part);
            if (step == HTTP3_FRAME_ENDS)
                fault = reader->type == HTTP3_SETTINGS ? take_settings(payload)
                                                       : take_goaway(control, payload);
        }
    }
    return fault;
}

static Http3Fault take_type(Http3Control *control, uint64_t type)
{
    if (type == PUSH_STREAM)
        return unasked_push();
    if (type > DECODER_STREAM)
        return NO_FAULT;
    if (control->opened_types & 1U << type)
        return http3_malformed(NGHTTP3_H3_STREAM_CREATION_ERROR,
                               "the server opened a control stream twice");
    control->opened_types |= (uint8_t)(1U << type);
    return NO_FAULT;
}

Http3Fault http3_notices_take(Http3Notices *notices, Http3Control *control, Span bytes,
                              bool is_last)
{
    Http3Fault fault = NO_FAULT;
    if (!notices->has_type && http3_number_take(&notices->type, &bytes)) {
        notices->has_type = true;
        fault = take_type(control, notices->type.value);
    }
    if (fault.cause || !notices->has_type || notices->type.value > DECODER_STREAM)
        return fault;
    /* With no dynamic tables, QPACK's two streams have nothing to tell us. */
    if (notices->type.value == CONTROL_STREAM)
        fault = take_control(control, &notices->reader, bytes);
    if (!fault.cause && is_last)
        return http3_malformed(NGHTTP3_H3_CLOSED_CRITICAL_STREAM,
                               "the server closed a control stream");
    return fault;
}

void http3_append_preface(Buffer *out)
{
    char limit[QUIC_VARINT_MAX_BYTES];
    size_t limit_bytes = quic_varint_write(limit, HTTP1_RESPONSE_HEAD_MAX_BYTES);
    http3_append_number(out, CONTROL_STREAM);
    http3_append_number(out, HTTP3_SETTINGS);
    http3_append_number(out, 1 + limit_bytes);
    http3_append_number(out, SETTING_MAX_FIELD_SECTION_SIZE);
    buffer_append(out, (Span){limit, limit_bytes});
}
