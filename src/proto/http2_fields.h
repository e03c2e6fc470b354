/*
 * HTTP's messages in HTTP/2 (RFC 9113, 8.1 to 8.3): a request's fields, and a response's fields and
 * length. HTTP/3 has the same rules (RFC 9114, 4.1 to 4.3), and uses this too.
 */
#pragma once

#include <nghttp2/nghttp2.h>

#include "base/buffer.h"
#include "proto/client.h"

/* One thread's room for the results below and in http2_hpack.h. All zeros to begin with. */
typedef struct {
    Buffer items; /* of nghttp2_nv */
    Buffer text;
    Buffer block;
} Http2Scratch;

void http2_scratch_free(Http2Scratch *scratch);

typedef struct {
    nghttp2_nv *items; /* pseudo-fields first; they last until the scratch is used again */
    size_t count;      /* 0 if the head is not that of a request */
} Http2Fields;

/* Translates a request's head from HTTP/1.1's syntax. */
Http2Fields http2_fields_of(Http2Scratch *scratch, Span head, Span scheme);

/* Appends the name, the value's length and the value: how a literal ends in HPACK and QPACK. */
enum { HTTP2_TRACEPARENT_BYTES = sizeof TRACEPARENT_NAME + TRACEPARENT_BYTES };
void http2_append_traceparent(Buffer *out, TraceId id);

/* What one header block of a response says: an interim head, the final head, or trailers. */
typedef struct {
    const char *fault; /* the first rule that its fields break, or NULL */
    Span wanted;       /* the fields to raise, in a form for http2_take_block */
    uint64_t content_length;
    uint16_t status; /* 0 if it has none */
    bool has_content_length;
    bool has_plain_field;
    bool encoded;
} Http2Block;

/* Checks a block's next field and takes it in. `wanted` begins empty, and holds `block->wanted`. */
void http2_block_add(Http2Block *block, const ClientContext *context, Buffer *wanted, Span name,
                     Span value);

/* A response's body. It begins as HTTP2_NO_BODY_YET. */
typedef struct {
    uint64_t bytes;          /* so far */
    uint64_t promised_bytes; /* what its length must be, or UINT64_MAX for any */
} Http2Body;

#define HTTP2_NO_BODY_YET ((Http2Body){.promised_bytes = UINT64_MAX})

/*
 * These take a response's next block, the next bytes of its body, and its end. They raise the
 * events for fields, trailers and body, and give the rule that the response breaks, or NULL.
 */
const char *http2_take_block(ClientContext *context, Exchange *exchange, Http2Body *body,
                             const Http2Block *block, bool is_last);
const char *http2_take_body(ClientContext *context, Exchange *exchange, Http2Body *body,
                            Span bytes);
const char *http2_body_end(const Http2Body *body);
