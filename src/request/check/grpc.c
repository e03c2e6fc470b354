#include "request/check/grpc.h"

#include "base/memory.h"
#include "request/input.h"

enum { CODE_UNKNOWN = 2 };

/* Not application/grpc-web, which has its status inside the body. */
static bool is_grpc_type(Span type)
{
    return span_equal_nocase(span_trim(input_take_until(&type, "+;")), SPAN("application/grpc"));
}

void grpc_take_field(GrpcOutcome *outcome, Span name, Span value)
{
    if (span_equal_nocase(name, SPAN("Content-Type"))) {
        outcome->is_grpc = is_grpc_type(value);
    } else if (span_equal_nocase(name, SPAN("grpc-status")) && !outcome->code) {
        uint64_t code = 0;
        bool is_code = span_to_u64(span_trim(value), &code) && code <= UINT8_MAX;
        outcome->code = is_code ? (uint8_t)code : CODE_UNKNOWN;
        outcome->has_code = true;
    }
}

void grpc_describe(GrpcOutcome outcome, Error *words)
{
    static const char *const NAMES[] = {"OK",
                                        "CANCELLED",
                                        "UNKNOWN",
                                        "INVALID_ARGUMENT",
                                        "DEADLINE_EXCEEDED",
                                        "NOT_FOUND",
                                        "ALREADY_EXISTS",
                                        "PERMISSION_DENIED",
                                        "RESOURCE_EXHAUSTED",
                                        "FAILED_PRECONDITION",
                                        "ABORTED",
                                        "OUT_OF_RANGE",
                                        "UNIMPLEMENTED",
                                        "INTERNAL",
                                        "UNAVAILABLE",
                                        "DATA_LOSS",
                                        "UNAUTHENTICATED"};
    if (!outcome.has_code)
        error_format(words, "the response has no grpc-status");
    else if (outcome.code < COUNT_OF(NAMES))
        error_format(words, "grpc-status %u %s", outcome.code, NAMES[outcome.code]);
    else
        error_format(words, "grpc-status %u", outcome.code);
}
