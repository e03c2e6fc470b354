/*
 * The input is taken as a response and as a stream of the server's own, whole and in pieces whose
 * size is its first byte. Both ways must give the same, and so must a decoder that has seen it.
 */
#include <assert.h>

#include "../support/http3_trace.h"

static bool has_fault(const Buffer *trace)
{
    Span end = {memrchr(trace->data, '[', trace->length), strlen("[f")};
    return span_equal(end, SPAN("[f"));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!size)
        return 0;
    Span bytes = {(const char *)data + 1, size - 1};
    size_t piece_bytes = data[0] + 1U;
    Http3Qpack *qpack = http3_qpack_new();
    Buffer whole = {0}, pieces = {0};
    http3_trace_response(qpack, bytes, SIZE_MAX, &whole);
    http3_trace_response(qpack, bytes, piece_bytes, &pieces);
    /* Of a body that is too long, the pieces before the one that shows it have been passed on. */
    assert(has_fault(&whole) ? has_fault(&pieces)
                             : span_equal(buffer_span(&whole), buffer_span(&pieces)));

    whole.length = pieces.length = 0;
    http3_trace_notices(&(Http3Control){0}, bytes, SIZE_MAX, &whole);
    http3_trace_notices(&(Http3Control){0}, bytes, piece_bytes, &pieces);
    assert(span_equal(buffer_span(&whole), buffer_span(&pieces)));

    http3_encode(qpack, &(Request){.head = bytes});
    buffer_free(&whole);
    buffer_free(&pieces);
    http3_qpack_free(qpack);
    return 0;
}
