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

static const char *prefix_fault(const GrpcSplitter *splitter)
{
    if (splitter->flags > 1)
        return "the body is not gRPC messages";
    return splitter->missing_bytes > GRPC_MESSAGE_MAX_BYTES
               ? "a message is larger than the limit of 64 MiB"
               : NULL;
}

/* False if the input runs out first. */
static bool take_prefix(GrpcSplitter *splitter, Span *input)
{
    Span bytes = span_take(input, (size_t)(GRPC_PREFIX_BYTES - splitter->prefix_bytes));
    uint32_t length = splitter->missing_bytes;
    size_t i = 0;
    if (!splitter->prefix_bytes)
        splitter->flags = (uint8_t)bytes.data[i++];
    for (; i < bytes.length; i++)
        length = length << 8 | (uint8_t)bytes.data[i];
    splitter->missing_bytes = length;
    splitter->prefix_bytes += (uint8_t)bytes.length;
    return splitter->prefix_bytes == GRPC_PREFIX_BYTES;
}

GrpcPart grpc_split(GrpcSplitter *splitter, Span *input, Span *part)
{
    if (!input->length || !take_prefix(splitter, input) || prefix_fault(splitter))
        return GRPC_NO_PART;
    *part = span_take(input, splitter->missing_bytes);
    splitter->missing_bytes -= (uint32_t)part->length;
    if (splitter->missing_bytes)
        return GRPC_MESSAGE_GOES_ON;
    splitter->prefix_bytes = 0;
    splitter->message_count++;
    return GRPC_MESSAGE_ENDS;
}

const char *grpc_splitter_fault(const GrpcSplitter *splitter, bool is_stream)
{
    if (!is_stream && splitter->message_count + (splitter->prefix_bytes > 0) > 1)
        return "the method gives one message, but more came";
    return prefix_fault(splitter);
}

const char *grpc_splitter_end(const GrpcSplitter *splitter, bool is_stream)
{
    const char *fault = grpc_splitter_fault(splitter, is_stream);
    if (fault)
        return fault;
    if (splitter->prefix_bytes)
        return "the response ends inside a message";
    return is_stream || splitter->message_count ? NULL : "the status is OK, but no message came";
}
