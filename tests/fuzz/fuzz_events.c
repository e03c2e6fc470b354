/* The first byte chooses the split and the limit. The rest is a streamed body. */
#include <assert.h>

#include "../support/event_trace.h"
#include "request/stream/reader.h"

static void compare_splits(EventSplitter splitter, Span body, size_t piece_bytes)
{
    Buffer whole = {0}, split = {0};
    event_trace(&whole, splitter, body, SIZE_MAX, SIZE_MAX);
    event_trace(&split, splitter, body, piece_bytes, piece_bytes);
    assert(span_equal(buffer_span(&whole), buffer_span(&split)));
    buffer_free(&whole);
    buffer_free(&split);
}

static void compare_with_standard(Span body)
{
    Buffer ours = {0}, theirs = {0};
    EventSplitter splitter = {.max_bytes = STREAM_EVENT_MAX_BYTES, .keeps_data = true};
    event_trace(&ours, splitter, body, SIZE_MAX, SIZE_MAX);
    event_trace_by_standard(&theirs, body);
    assert(span_equal(buffer_span(&ours), buffer_span(&theirs)));
    buffer_free(&ours);
    buffer_free(&theirs);
}

static StreamReader read_answer(Span body, size_t piece_bytes)
{
    StreamReader reader;
    stream_reader_init(&reader, STREAM_SERVER_SENT, true);
    while (body.length)
        stream_reader_take(&reader, span_take(&body, piece_bytes));
    stream_reader_end(&reader);
    stream_reader_free(&reader);
    return reader;
}

/* Whether some line may have the field `error`, which the standard ignores and we do not. */
static bool may_have_error_field(Span body)
{
    for (size_t at = 0; at < body.length; at++)
        if ((at < 4 || body.data[at - 1] == '\n' || body.data[at - 1] == '\r') &&
            span_starts_with((Span){body.data + at, body.length - at}, SPAN("error")))
            return true;
    return false;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!size)
        return 0;
    size_t piece_bytes = data[0] % 16u + 1;
    uint32_t max_bytes = data[0] / 16u * 16 + 8;
    Span body = {(const char *)data + 1, size - 1};
    compare_splits((EventSplitter){.max_bytes = max_bytes, .keeps_data = true}, body, piece_bytes);
    compare_splits((EventSplitter){.max_bytes = max_bytes}, body, piece_bytes);
    compare_splits((EventSplitter){.max_bytes = max_bytes, .splits_lines = true}, body,
                   piece_bytes);
    if (!may_have_error_field(body))
        compare_with_standard(body);
    StreamReader whole = read_answer(body, SIZE_MAX), split = read_answer(body, piece_bytes);
    assert(whole.events == split.events && whole.token_chunks == split.token_chunks &&
           whole.output_tokens == split.output_tokens && whole.fault == split.fault);
    return 0;
}
