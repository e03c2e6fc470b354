/* gRPC answers 200 to a call that failed, and gives the true outcome in the grpc-status field. */
#pragma once

#include "base/error.h"
#include "base/span.h"

/* What a response's fields and trailers have said. All zeros is a response that is not gRPC. */
typedef struct {
    bool is_grpc;
    bool has_code;
    uint8_t code;
} GrpcOutcome;

void grpc_take_field(GrpcOutcome *outcome, Span name, Span value);

static inline bool grpc_has_failed(GrpcOutcome outcome)
{
    return outcome.is_grpc && (!outcome.has_code || outcome.code);
}

/* Says how it failed, as in "grpc-status 14 UNAVAILABLE". */
void grpc_describe(GrpcOutcome outcome, Error *words);
