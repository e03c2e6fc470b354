/*
 * One connection's header compression (RFC 7541), by nghttp2's deflater and inflater.
 *
 * Under load the same request and the same response come again and again, and soon all of their
 * fields are in the tables. A block that adds nothing to its table leaves the coder as it was, so
 * the same input would give the same output once more. Each direction therefore keeps its latest
 * result, and calls the library only when the input differs or the table has changed.
 */
#pragma once

#include "proto/http2_fields.h"
#include "proto/http2_frames.h"

typedef struct {
    nghttp2_hd_deflater *deflater;
    Span scheme;
    Span kept_head; /* the constant head that `kept_block` stands for, or empty */
    Buffer kept_block;
} Http2Encoder;

/* `scheme` is a constant. */
void http2_encoder_init(Http2Encoder *encoder, Span scheme);
void http2_encoder_free(Http2Encoder *encoder);

/* Takes the server's SETTINGS_HEADER_TABLE_SIZE. */
void http2_encoder_limit_table(Http2Encoder *encoder, uint32_t bytes);

/*
 * The request's header block, which must be the next one sent, and lasts until the encoder or the
 * scratch is used again. It is empty if the head is not that of a request.
 */
Span http2_encode(Http2Encoder *encoder, Http2Scratch *scratch, const Request *request);

typedef struct {
    Buffer bytes; /* the block that `block` stands for, or empty */
    Buffer wanted;
    Http2Block block;
} Http2Decoded;

typedef struct {
    nghttp2_hd_inflater *inflater;
    Http2Decoded head, trailers; /* gRPC's responses have both, and they come in turn */
} Http2Decoder;

void http2_decoder_init(Http2Decoder *decoder);
void http2_decoder_free(Http2Decoder *decoder);

/*
 * Takes every header block in turn, even one that no request waits for. `block->wanted` lasts until
 * the decoder or the scratch is used again. After a fault, the decoder must not be used again.
 */
Http2Fault http2_decode(Http2Decoder *decoder, Http2Scratch *scratch, const ClientContext *context,
                        Span bytes, Http2Block *block);
