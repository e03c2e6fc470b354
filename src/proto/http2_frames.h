/* HTTP/2's frames as bytes (RFC 9113, sections 4 and 6). Nothing here knows about streams. */
#pragma once

#include <nghttp2/nghttp2.h>

#include "base/buffer.h"
#include "net/cause.h"

enum {
    HTTP2_FRAME_HEADER_BYTES = 9,
    HTTP2_SETTING_BYTES = 6,
    HTTP2_PRIORITY_BYTES = 5,
    HTTP2_SENT_FRAME_MAX_BYTES = 16 * 1024, /* the payload that every server must take */
    HTTP2_READ_FRAME_MAX_BYTES = 1024 * 1024,
};

typedef struct {
    uint32_t length; /* of the payload, with its padding */
    int32_t stream_id;
    uint8_t type, flags; /* by nghttp2's names */
} Http2Frame;

/* Why a connection cannot go on. All zeros is no fault. */
typedef struct {
    Cause cause;
    uint32_t code; /* for our GOAWAY */
    const char *why;
} Http2Fault;

static inline Http2Fault http2_malformed(uint32_t code, const char *why)
{
    return (Http2Fault){CAUSE_MALFORMED, code, why};
}

/* Removes a number of up to four bytes, in network order, from the front of `*rest`. */
static inline uint32_t http2_take_number(Span *rest, size_t length)
{
    Span bytes = span_take(rest, length);
    uint32_t number = 0;
    for (size_t i = 0; i < bytes.length; i++)
        number = number << 8 | (uint8_t)bytes.data[i];
    return number;
}

/* Likewise for a stream's number or a window's growth, whose top bit is to be ignored. */
static inline int32_t http2_take_31_bits(Span *rest)
{
    return (int32_t)(http2_take_number(rest, 4) & INT32_MAX);
}

static inline void http2_write_number(char *into, size_t length, uint32_t number)
{
    for (; length; number >>= 8)
        into[--length] = (char)number;
}

/* Writes HTTP2_FRAME_HEADER_BYTES. */
void http2_write_header(char *into, Http2Frame frame);

typedef enum {
    HTTP2_AT_HEADER,
    HTTP2_AT_PAD_LENGTH,
    HTTP2_AT_CONTENT,
} Http2ReaderPlace;

/*
 * Splits a server's bytes into frames, wherever the reads divide them. It checks each frame's size
 * and form, drops padding, and makes one frame of HEADERS and its CONTINUATION frames. All zeros is
 * a new reader.
 */
typedef struct {
    Http2Frame frame;
    uint32_t overhead_bytes; /* what the frame has had besides content: headers and padding */
    Http2Fault fault;

    Http2ReaderPlace place;
    uint32_t content_left_bytes, padding_left_bytes;
    Buffer gathered; /* content that did not come in one piece */
    char header[HTTP2_FRAME_HEADER_BYTES];
    uint8_t header_bytes;
    uint8_t continuations;
    bool awaits_continuation;
    bool has_begun; /* the first frame's header has come */
} Http2Reader;

typedef enum {
    HTTP2_NEEDS_BYTES,
    HTTP2_FRAME_BEGINS, /* `frame` is set */
    HTTP2_DATA_COMES,   /* the content is the next piece of a DATA frame, which is never gathered */
    HTTP2_FRAME_ENDS,   /* the content is all of the frame's, or nothing for DATA */
    HTTP2_FRAME_BREAKS, /* `fault` is set, and the reader must not be used again */
} Http2Step;

/* Takes bytes from `*rest`, up to the next step. `*content` lasts until the next call. */
Http2Step http2_reader_next(Http2Reader *reader, Span *rest, Span *content);

void http2_reader_free(Http2Reader *reader);
