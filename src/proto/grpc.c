#include "proto/grpc.h"

#include <assert.h>

static const char *const STATUS_NAMES[GRPC_STATUS_COUNT] = {
    "OK",        "CANCELLED",      "UNKNOWN",           "INVALID_ARGUMENT",   "DEADLINE_EXCEEDED",
    "NOT_FOUND", "ALREADY_EXISTS", "PERMISSION_DENIED", "RESOURCE_EXHAUSTED", "FAILED_PRECONDITION",
    "ABORTED",   "OUT_OF_RANGE",   "UNIMPLEMENTED",     "INTERNAL",           "UNAVAILABLE",
    "DATA_LOSS", "UNAUTHENTICATED"};

const char *grpc_status_name(unsigned code)
{
    assert(code < GRPC_STATUS_COUNT);
    return STATUS_NAMES[code];
}

bool grpc_status_of_name(Span name, unsigned *code)
{
    for (*code = 0; *code < GRPC_STATUS_COUNT; ++*code)
        if (span_equal_nocase(name, span_of(STATUS_NAMES[*code])))
            return true;
    return false;
}

size_t grpc_begin_message(Buffer *body)
{
    buffer_append(body, SPAN("\0\0\0\0\0"));
    return body->length;
}

void grpc_end_message(Buffer *body, size_t start)
{
    size_t length = body->length - start;
    assert(length <= UINT32_MAX);
    for (size_t i = 1; i < GRPC_PREFIX_BYTES; i++, length >>= 8)
        body->data[start - i] = (char)(length & 0xff);
}

GrpcPart grpc_split(GrpcSplitter *splitter, Span *input, Span *part)
{
    if (!input->length)
        return GRPC_NEEDS_BYTES;
    for (; splitter->prefix_bytes < GRPC_PREFIX_BYTES; splitter->prefix_bytes++) {
        if (!input->length)
            return GRPC_NEEDS_BYTES;
        uint8_t byte = (uint8_t)*span_take(input, 1).data;
        if (splitter->prefix_bytes)
            splitter->message_bytes = splitter->missing_bytes = splitter->missing_bytes << 8 | byte;
        else
            splitter->flags = byte;
    }
    *part = span_take(input, splitter->missing_bytes);
    splitter->missing_bytes -= (uint32_t)part->length;
    if (splitter->missing_bytes)
        return GRPC_MESSAGE_GOES_ON;
    splitter->prefix_bytes = 0;
    return GRPC_MESSAGE_ENDS;
}
