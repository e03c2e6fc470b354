/* All that the HTTP/1.1 scanner says of some input, as text, for the unit tests and the fuzzers. */
#pragma once

#include <stdlib.h>

#include "base/memory.h"
#include "proto/http1.h"

/* False once the scanner has failed. Body bytes are written bare, so that their cuts leave no mark.
 */
static inline bool trace_event(Buffer *trace, const Http1Scanner *scanner, Http1Kind kind,
                               Http1Event event)
{
    const Http1Head *head = &scanner->head;
    if (kind == HTTP1_START || kind == HTTP1_FIELD || kind == HTTP1_TRAILER)
        buffer_printf(trace, "<%.*s|%.*s>", SPAN_ARGS(event.name), SPAN_ARGS(event.value));
    else if (kind == HTTP1_HEAD_END)
        buffer_printf(trace, "[%u%s%s]", head->status, head->closes ? " closes" : "",
                      head->encoded ? " encoded" : "");
    else if (kind == HTTP1_BODY)
        buffer_append(trace, event.value);
    else if (kind == HTTP1_END)
        buffer_printf(trace, "[end]");
    else
        buffer_printf(trace, "[%s: %.*s]", kind == HTTP1_MALFORMED ? "malformed" : "too large",
                      SPAN_ARGS(event.value));
    return kind != HTTP1_MALFORMED && kind != HTTP1_TOO_LARGE;
}

/* Feeds `first_bytes`, then `step_bytes` at a time, each from memory that is then freed. */
static inline Buffer http1_trace(Http1Scanner scanner, Span input, size_t first_bytes,
                                 size_t step_bytes)
{
    Buffer trace = {0};
    bool is_sound = true;
    for (size_t length = first_bytes; input.length && is_sound; length = step_bytes) {
        Span piece = span_take(&input, length);
        char *copy = memcpy(memory_new(piece.length, 1), piece.data, piece.length);
        piece.data = copy;
        Http1Event event = {0};
        for (Http1Kind kind;
             is_sound && (kind = http1_scan(&scanner, &piece, &event)) != HTTP1_NEED_MORE;)
            is_sound = trace_event(&trace, &scanner, kind, event);
        free(copy);
    }
    if (http1_ends_at_close(&scanner))
        buffer_printf(&trace, "[end at close]");
    http1_reset(&scanner);
    return trace;
}
