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
    while (body.length)
        grpc_reader_take(&reader, span_take(&body, piece_bytes), note, &story);
    grpc_reader_end(&reader, false);
    buffer_printf(&story, "%ju %s", (uintmax_t)reader.message_count,
                  reader.fault ? reader.fault : "");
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
