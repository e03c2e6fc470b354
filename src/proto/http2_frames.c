#include "proto/http2_frames.h"

#include "base/memory.h"
#include "proto/http1.h"

enum { CONTINUATIONS_MAX = 128, SETTINGS_MAX_BYTES = 32 * HTTP2_SETTING_BYTES };

typedef enum { ON_EITHER, ON_A_STREAM, ON_THE_CONNECTION } Scope;

/* What RFC 9113, section 6, asks of each type of frame. A frame of any other type is ignored. */
static const struct {
    Scope scope;
    uint32_t least_bytes, most_bytes;
} FORMS[] = {
    [NGHTTP2_DATA] = {ON_A_STREAM, 0, UINT32_MAX},
    [NGHTTP2_HEADERS] = {ON_A_STREAM, 0, UINT32_MAX},
    [NGHTTP2_PRIORITY] = {ON_A_STREAM, HTTP2_PRIORITY_BYTES, HTTP2_PRIORITY_BYTES},
    [NGHTTP2_RST_STREAM] = {ON_A_STREAM, 4, 4},
    [NGHTTP2_SETTINGS] = {ON_THE_CONNECTION, 0, SETTINGS_MAX_BYTES},
    [NGHTTP2_PUSH_PROMISE] = {ON_A_STREAM, 4, UINT32_MAX},
    [NGHTTP2_PING] = {ON_THE_CONNECTION, 8, 8},
    [NGHTTP2_GOAWAY] = {ON_THE_CONNECTION, 8, UINT32_MAX},
    [NGHTTP2_WINDOW_UPDATE] = {ON_EITHER, 4, 4},
    [NGHTTP2_CONTINUATION] = {ON_A_STREAM, 0, UINT32_MAX},
};

void http2_write_header(char *into, Http2Frame frame)
{
    http2_write_number(into, 3, frame.length);
    into[3] = (char)frame.type;
    into[4] = (char)frame.flags;
    http2_write_number(into + 5, 4, (uint32_t)frame.stream_id);
}

/* False if the bytes run out first. */
static bool take_header(Http2Reader *reader, Span *rest, Http2Frame *frame)
{
    Span bytes = span_take(rest, HTTP2_FRAME_HEADER_BYTES - reader->header_bytes);
    if (bytes.length < HTTP2_FRAME_HEADER_BYTES) {
        if (bytes.length)
            memcpy(reader->header + reader->header_bytes, bytes.data, bytes.length);
        reader->header_bytes += (uint8_t)bytes.length;
        if (reader->header_bytes < HTTP2_FRAME_HEADER_BYTES)
            return false;
        reader->header_bytes = 0;
        bytes.data = reader->header;
    }
    bytes.length = HTTP2_FRAME_HEADER_BYTES;
    frame->length = http2_take_number(&bytes, 3);
    frame->type = (uint8_t)http2_take_number(&bytes, 1);
    frame->flags = (uint8_t)http2_take_number(&bytes, 1);
    frame->stream_id = http2_take_31_bits(&bytes);
    return true;
}

static bool is_padded(Http2Frame frame)
{
    return (frame.type == NGHTTP2_DATA || frame.type == NGHTTP2_HEADERS) &&
           frame.flags & NGHTTP2_FLAG_PADDED;
}

/* The part of the payload that the frame's flags announce, without the padding itself. */
static uint32_t announced_bytes(Http2Frame frame)
{
    bool has_priority = frame.type == NGHTTP2_HEADERS && frame.flags & NGHTTP2_FLAG_PRIORITY;
    return (is_padded(frame) ? 1U : 0U) + (has_priority ? HTTP2_PRIORITY_BYTES : 0U);
}

static Http2Fault check_form(Http2Frame frame)
{
    if (frame.length > HTTP2_READ_FRAME_MAX_BYTES)
        return http2_malformed(NGHTTP2_FRAME_SIZE_ERROR, "a frame is over 1 MiB");
    if (frame.type >= COUNT_OF(FORMS))
        return (Http2Fault){0};
    if (frame.length < FORMS[frame.type].least_bytes + announced_bytes(frame) ||
        frame.length > FORMS[frame.type].most_bytes ||
        (frame.type == NGHTTP2_SETTINGS && frame.length % HTTP2_SETTING_BYTES))
        return http2_malformed(NGHTTP2_FRAME_SIZE_ERROR, "a frame has the wrong size for its type");
    if (FORMS[frame.type].scope == (frame.stream_id ? ON_THE_CONNECTION : ON_A_STREAM))
        return http2_malformed(NGHTTP2_PROTOCOL_ERROR,
                               frame.stream_id ? "a frame about the connection names a stream"
                                               : "a frame about a stream names none");
    return (Http2Fault){0};
}

static Http2Fault check_order(const Http2Reader *reader, Http2Frame frame)
{
    if (!reader->has_begun && (frame.type != NGHTTP2_SETTINGS || frame.flags & NGHTTP2_FLAG_ACK))
        return (Http2Fault){CAUSE_NOT_HTTP2, NGHTTP2_PROTOCOL_ERROR,
                            "its first bytes are not a SETTINGS frame"};
    bool continues = frame.type == NGHTTP2_CONTINUATION;
    if (continues != reader->awaits_continuation ||
        (continues && frame.stream_id != reader->frame.stream_id))
        return http2_malformed(NGHTTP2_PROTOCOL_ERROR,
                               "a CONTINUATION frame is missing or out of place");
    if (continues && (reader->continuations == CONTINUATIONS_MAX ||
                      reader->gathered.length + frame.length > HTTP1_RESPONSE_HEAD_MAX_BYTES))
        return (Http2Fault){CAUSE_HEADERS_TOO_LARGE, NGHTTP2_ENHANCE_YOUR_CALM,
                            "more than 1 MiB, or 128 CONTINUATION frames"};
    return (Http2Fault){0};
}

static void begin_frame(Http2Reader *reader, Http2Frame frame)
{
    if (frame.type == NGHTTP2_CONTINUATION) {
        reader->continuations++;
        reader->overhead_bytes += HTTP2_FRAME_HEADER_BYTES;
    } else {
        reader->frame = frame;
        reader->continuations = 0;
        reader->overhead_bytes = HTTP2_FRAME_HEADER_BYTES;
    }
    reader->has_begun = true;
    reader->awaits_continuation =
        reader->frame.type == NGHTTP2_HEADERS && !(frame.flags & NGHTTP2_FLAG_END_HEADERS);
    reader->content_left_bytes = frame.length;
    reader->place = is_padded(frame) ? HTTP2_AT_PAD_LENGTH : HTTP2_AT_CONTENT;
}

static Http2Step read_header(Http2Reader *reader, Span *rest)
{
    if (reader->gathered.data && !reader->awaits_continuation)
        buffer_free(&reader->gathered);
    Http2Frame frame;
    if (!take_header(reader, rest, &frame))
        return HTTP2_NEEDS_BYTES;
    Http2Fault fault = check_order(reader, frame);
    if (!fault.cause)
        fault = check_form(frame);
    if (fault.cause) {
        reader->fault = fault;
        return HTTP2_FRAME_BREAKS;
    }
    begin_frame(reader, frame);
    return HTTP2_FRAME_BEGINS;
}

/* False if the padding does not fit in the frame. */
static bool take_pad_length(Http2Reader *reader, Span *rest)
{
    uint32_t padding_bytes = http2_take_number(rest, 1);
    if (announced_bytes(reader->frame) + padding_bytes > reader->frame.length) {
        reader->fault = http2_malformed(NGHTTP2_PROTOCOL_ERROR, "padding is longer than its frame");
        return false;
    }
    reader->padding_left_bytes = padding_bytes;
    reader->content_left_bytes -= 1 + padding_bytes;
    reader->overhead_bytes += 1 + padding_bytes;
    reader->place = HTTP2_AT_CONTENT;
    return true;
}

static Http2Step read_payload(Http2Reader *reader, Span *rest, Span *content)
{
    if (reader->place == HTTP2_AT_PAD_LENGTH) {
        if (!rest->length)
            return HTTP2_NEEDS_BYTES;
        if (!take_pad_length(reader, rest))
            return HTTP2_FRAME_BREAKS;
    }
    bool ends_in_these_bytes =
        rest->length >= reader->content_left_bytes + reader->padding_left_bytes;
    *content = span_take(rest, reader->content_left_bytes);
    reader->content_left_bytes -= (uint32_t)content->length;
    if (content->length && reader->frame.type == NGHTTP2_DATA)
        return HTTP2_DATA_COMES;
    if (reader->gathered.length || reader->awaits_continuation || !ends_in_these_bytes) {
        buffer_append(&reader->gathered, *content);
        *content = buffer_span(&reader->gathered);
    }
    reader->padding_left_bytes -= (uint32_t)span_take(rest, reader->padding_left_bytes).length;
    if (!ends_in_these_bytes)
        return HTTP2_NEEDS_BYTES;
    reader->place = HTTP2_AT_HEADER;
    return HTTP2_FRAME_ENDS;
}

Http2Step http2_reader_next(Http2Reader *reader, Span *rest, Span *content)
{
    for (;;) {
        Http2Step step = reader->place == HTTP2_AT_HEADER ? read_header(reader, rest)
                                                          : read_payload(reader, rest, content);
        bool is_inside_a_block = (step == HTTP2_FRAME_BEGINS && reader->continuations) ||
                                 (step == HTTP2_FRAME_ENDS && reader->awaits_continuation);
        if (!is_inside_a_block)
            return step;
    }
}

void http2_reader_free(Http2Reader *reader)
{
    buffer_free(&reader->gathered);
}
