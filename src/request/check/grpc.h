/* gRPC answers 200 to a call that failed, and gives the true outcome in the grpc-status field. */
#pragma once

#include "base/error.h"
#include "proto/grpc.h"

/* What a response's fields and trailers have said. All zeros is a response that is not gRPC. */
typedef struct {
    bool is_grpc;
    bool has_code;
    uint8_t code;
    bool is_cut; /* a reply of one message has gone wrong, and the rest is not to be waited for */
    GrpcSplitter splitter; /* of the body, if the request was a call */
} GrpcOutcome;

void grpc_take_field(GrpcOutcome *outcome, Span name, Span value);

/* `codes` has a bit for each that is expected. With none, that is OK alone. */
static inline bool grpc_status_is_expected(GrpcOutcome outcome, uint32_t codes)
{
    return outcome.has_code && (codes ? codes >> outcome.code & 1 : !outcome.code);
}

/* Says how it failed, as in "grpc-status 14 UNAVAILABLE". */
void grpc_describe(GrpcOutcome outcome, Error *words);

/* Appends the text of a grpc-message, which is percent-encoded. */
void grpc_append_message(Buffer *out, Span value);
