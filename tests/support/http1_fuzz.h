/* What the fuzzers of the HTTP/1.1 scanner ask of it. */
#pragma once

#include "http1_trace.h"

/* Aborts unless `input` reads the same whole and in pieces. `choice` picks the settings and the
 * cuts. */
static inline void http1_fuzz(bool scans_requests, uint8_t choice, Span input)
{
    Http1Scanner scanner = {.scans_requests = scans_requests,
                            .want_fields = choice & 1,
                            .want_short_fields = choice & 2,
                            .answers_head = (choice & 6) == 6};
    size_t step_bytes = 1 + (size_t)(choice >> 3);
    Buffer whole = http1_trace(scanner, input, SIZE_MAX, SIZE_MAX);
    Buffer pieces = http1_trace(scanner, input, step_bytes, step_bytes);
    if (!span_equal(buffer_span(&whole), buffer_span(&pieces)))
        abort();
    buffer_free(&whole);
    buffer_free(&pieces);
}
