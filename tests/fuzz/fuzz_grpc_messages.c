/* A gRPC response's body gives the same messages and the same fault, however it is cut. */
#include <assert.h>

#include "request/grpc/reader.h"

static bool note(void *story, Span message, Error *error)
{
    (void)error;
    buffer_printf(story, "<%zu>", message.length);
    buffer_append(story, message);
    return true;
}

static Buffer read_in_pieces(Span body, size_t piece_bytes)
{
    GrpcReader reader = {0};
    Buffer story = {0};
    grpc_reader_field(&reader, SPAN("grpc-encoding"), SPAN("gzip"));
    GrpcSplitter splitter = {0};
    while (body.length)
        grpc_reader_take(&reader, &splitter, span_take(&body, piece_bytes), note, &story);
    const char *fault = reader.fault ? reader.fault : grpc_splitter_end(&splitter, false);
    buffer_printf(&story, "%u %s", splitter.message_count, fault ? fault : "");
    grpc_reader_free(&reader);
    return story;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!size)
        return 0;
    Span body = {(const char *)data + 1, size - 1};
    Buffer whole = read_in_pieces(body, SIZE_MAX), cut = read_in_pieces(body, 1 + data[0] % 16U);
    assert(span_equal(buffer_span(&whole), buffer_span(&cut)));
    buffer_free(&whole);
    buffer_free(&cut);
    return 0;
}
