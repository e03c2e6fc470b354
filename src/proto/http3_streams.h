/* What the bytes on a server's streams mean (RFC 9114, 4.1 and 6). It does no I/O. */
#pragma once

#include "proto/http3_qpack.h"

/* One response. It begins as HTTP3_NO_RESPONSE_YET, and its owner frees `reader.gathered`. */
typedef struct {
    Http3Reader reader;
    Http2Body body;
    bool has_trailers;
} Http3Response;

#define HTTP3_NO_RESPONSE_YET ((Http3Response){.body = HTTP2_NO_BODY_YET})

/*
 * Takes its next bytes, and raises the events for fields, body and trailers. It is whole if the
 * last bytes give no fault. The context's `shared` is an Http3Qpack.
 */
Http3Fault http3_response_take(Http3Response *response, ClientContext *context, Exchange *exchange,
                               Span bytes, bool is_last);

/* What the server has said about the whole connection. All zeros to begin with. */
typedef struct {
    uint64_t refused_from_id; /* once it `goes_away`: the first stream that it will not serve */
    uint8_t opened_types;     /* a bit for each type of stream of which it may have only one */
    bool has_settings, goes_away;
} Http3Control;

/* A stream that the server opened. All zeros to begin with; its owner frees `reader.gathered`. */
typedef struct {
    Http3Reader reader;
    Http3Number type;
    bool has_type;
} Http3Notices;

/* Takes its next bytes. A reset is an end too. */
Http3Fault http3_notices_take(Http3Notices *notices, Http3Control *control, Span bytes,
                              bool is_last);

/* Appends the beginning of our own control stream, which is all that we send on it. */
void http3_append_preface(Buffer *out);
