/* What the event splitter makes of a body, and what the standard's own steps make of it. */
#pragma once

#include "proto/event_splitter.h"

/* Appends "[data]" for each event, after a '!' for an error; and '#' at the limit. */
static inline void event_trace(Buffer *trace, EventSplitter splitter, Span body, size_t first_bytes,
                               size_t piece_bytes)
{
    Split split = SPLIT_NEED_MORE;
    for (size_t bytes = first_bytes; body.length && split != SPLIT_TOO_LARGE; bytes = piece_bytes) {
        /* Each piece has memory of its own, so that the sanitizer sees a pointer that is kept. */
        Buffer copy = {0};
        buffer_append(&copy, span_take(&body, bytes));
        Span piece = buffer_span(&copy);
        for (StreamEvent event;
             (split = event_splitter_next(&splitter, &piece, &event)) == SPLIT_EVENT;) {
            buffer_append(trace, event.is_error ? SPAN("![") : SPAN("["));
            buffer_append(trace, event.data);
            buffer_append(trace, SPAN("]"));
        }
        buffer_free(&copy);
    }
    buffer_append(trace, split == SPLIT_TOO_LARGE                  ? SPAN("#")
                         : event_splitter_ends_in_event(&splitter) ? SPAN("[]")
                                                                   : SPAN(""));
    event_splitter_free(&splitter);
}

/* The same for a whole body, a line at a time, with no limit and without the `error` field. */
static inline void event_trace_by_standard(Buffer *trace, Span body)
{
    Buffer data = {0};
    Span type = {0};
    span_take(&body, span_starts_with(body, SPAN("\xef\xbb\xbf")) ? 3 : 0);
    for (size_t length = 0; length < body.length;) {
        if (body.data[length] != '\r' && body.data[length] != '\n') {
            length++;
            continue;
        }
        Span value = span_take(&body, length), name = span_cut(&value, ':');
        span_take(&body, span_starts_with(body, SPAN("\r\n")) ? 2 : 1);
        span_take(&value, span_starts_with(value, SPAN(" ")));
        if (span_equal(name, SPAN("event"))) {
            type = value;
        } else if (span_equal(name, SPAN("data"))) {
            buffer_append(&data, value);
            buffer_append(&data, SPAN("\n"));
        } else if (!length) {
            if (data.length) {
                buffer_append(trace, span_equal(type, SPAN("error")) ? SPAN("![") : SPAN("["));
                buffer_append(trace, (Span){data.data, data.length - 1});
                buffer_append(trace, SPAN("]"));
            }
            data.length = type.length = 0;
        }
        length = 0;
    }
    buffer_free(&data);
}
