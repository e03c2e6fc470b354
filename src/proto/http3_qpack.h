/*
 * One thread's header compression (RFC 9204), by nghttp3's encoder and decoder.
 *
 * Neither side may use a dynamic table. So no lost packet holds up another stream's head, and a
 * block means the same on every connection: each direction keeps its latest result, and calls the
 * library only when the input differs.
 */
#pragma once

#include "proto/http2_fields.h"
#include "proto/http3_frames.h"

typedef struct Http3Qpack Http3Qpack;

Http3Qpack *http3_qpack_new(void);
void http3_qpack_free(Http3Qpack *qpack);

/*
 * All of a request that goes before the bytes of its body, valid until the next call. It is empty
 * if the head is not that of a request.
 */
Span http3_encode(Http3Qpack *qpack, const Request *request);

/* Reads the payload of a HEADERS frame. `block->wanted` lasts until the next call. */
Http3Fault http3_decode(Http3Qpack *qpack, const ClientContext *context, Span bytes,
                        Http2Block *block);
