/*
 * The reply to a gRPC call, for check/reply.c. To checks and captures its body is JSON: the
 * message, or an array of them if the method streams its replies.
 */
#pragma once

#include "request/check/reply_state.h"

/* Where the JSON goes. With a NULL `take`, nothing reads it, and so nothing is decoded. */
typedef struct {
    void (*take)(void *context, Span json);
    void *context;
} GrpcJsonSink;

void grpc_reply_take(Feed *feed, Reply *reply, const Request *request, Span bytes,
                     GrpcJsonSink sink);

/*
 * Ends the JSON of a 2xx response, and judges its status against `expected_codes` and then its
 * messages. With CAUSE_GRPC_MESSAGE, the reason is in `feed->detail`.
 */
Cause grpc_reply_end(Feed *feed, Reply *reply, const Request *request, uint32_t expected_codes,
                     GrpcJsonSink sink);
