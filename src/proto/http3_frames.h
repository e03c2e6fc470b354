/* HTTP/3's frames (RFC 9114, 7), read from a stream that comes in pieces of any size. */
#pragma once

#include <nghttp3/nghttp3.h>

#include "base/buffer.h"
#include "net/cause.h"
#include "net/quic_varint.h"

enum {
    HTTP3_DATA = 0x00,
    HTTP3_HEADERS = 0x01,
    HTTP3_CANCEL_PUSH = 0x03,
    HTTP3_SETTINGS = 0x04,
    HTTP3_PUSH_PROMISE = 0x05,
    HTTP3_GOAWAY = 0x07,
    HTTP3_MAX_PUSH_ID = 0x0d,
};

/* A rule that the server broke. All zeros is none. */
typedef struct {
    Cause cause;
    uint32_t code; /* to tell the server; only NGHTTP3_H3_MESSAGE_ERROR spares the connection */
    const char *why;
} Http3Fault;

static inline Http3Fault http3_malformed(uint32_t code, const char *why)
{
    return (Http3Fault){CAUSE_MALFORMED, code, why};
}

/* A number that may be split among pieces. All zeros to begin with. */
typedef struct {
    uint64_t value;
    uint8_t missing_bytes;
} Http3Number;

/* Takes its next bytes from `*input`. True when it is whole, and then the next call begins another.
 */
bool http3_number_take(Http3Number *number, Span *input);

/* All zeros to begin with. */
typedef struct {
    uint64_t type, missing_bytes; /* of the frame in hand */
    Http3Number number;
    enum { HTTP3_IN_TYPE, HTTP3_IN_LENGTH, HTTP3_IN_PAYLOAD } place;
    Buffer gathered;
} Http3Reader;

typedef enum {
    HTTP3_NEEDS_BYTES,
    HTTP3_FRAME_BEGINS, /* `type` is set, and `missing_bytes` is its length */
    HTTP3_FRAME_GOES_ON,
    HTTP3_FRAME_ENDS,
} Http3Step;

/* Takes the next step from `*input`. The last two kinds give a part of the payload. */
Http3Step http3_reader_next(Http3Reader *reader, Span *input, Span *part);

/*
 * For a frame that is wanted whole: give it each part. With the last, it gives the payload, which
 * lasts until the next frame begins. The caller must have limited the frame's length.
 */
Span http3_reader_gather(Http3Reader *reader, Span part);

static inline bool http3_reader_is_between_frames(const Http3Reader *reader)
{
    return reader->place == HTTP3_IN_TYPE && !reader->number.missing_bytes;
}

/* Whether RFC 9114 gives this type a meaning, or forbids it. Any other is to be passed over. */
static inline bool http3_is_known_frame(uint64_t type)
{
    return type <= 0x09 || type == HTTP3_MAX_PUSH_ID;
}

void http3_append_number(Buffer *out, uint64_t value);
