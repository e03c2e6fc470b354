/* What the JSON scanner and a search make of a text, when it comes in pieces of a given size. */
#pragma once

#include "base/json/path.h"

/* Appends each whole token, and then the verdict. */
static inline void json_trace(Buffer *trace, Span text, size_t first_bytes, size_t piece_bytes)
{
    JsonScanner scanner = {0};
    JsonToken token = {0};
    size_t whole_bytes = trace->length;
    for (size_t bytes = first_bytes; text.length; bytes = piece_bytes) {
        Span piece = span_take(&text, bytes);
        while ((token = json_scan(&scanner, &piece)).kind >= TOKEN_CLOSE) {
            buffer_append(trace, token.text);
            if (!token.is_partial) {
                buffer_printf(trace, " %d %d\n", token.kind, scanner.depth);
                whole_bytes = trace->length;
            }
        }
    }
    trace->length = whole_bytes;
    buffer_printf(trace, "%d %d", token.kind, json_scan_is_complete(&scanner));
}

/* Appends the value that the path finds, or else the number of the finding after a '!'. */
static inline void json_trace_search(Buffer *trace, const JsonPath *path, Span text,
                                     size_t first_bytes, size_t piece_bytes, size_t max_bytes)
{
    JsonSearch search = {0};
    for (size_t bytes = first_bytes; text.length; bytes = piece_bytes)
        json_search_take(&search, path, span_take(&text, bytes), max_bytes);
    if (json_search_end(&search, path, max_bytes) == JSON_FOUND)
        buffer_append(trace, buffer_span(&search.value));
    else
        buffer_printf(trace, "!%d", search.finding);
    buffer_free(&search.value);
}
