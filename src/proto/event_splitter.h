/*
 * Splits a streamed body into events: server-sent events by the rules of the WHATWG's HTML standard
 * (9.2.6), or lines of JSON. It gives the same events however its input is cut.
 */
#pragma once

#include "base/buffer.h"

typedef enum {
    STREAM_NONE,
    STREAM_SERVER_SENT,
    STREAM_LINES,
    STREAM_MESSAGES, /* gRPC's, which are split elsewhere */
} StreamFormat;

/* The format of a body with this Content-Type. Never STREAM_MESSAGES. */
StreamFormat stream_format_of(Span content_type);

/* Set the first three, and zero the rest. */
typedef struct {
    uint32_t max_bytes; /* of a line, and of an event's data */
    bool splits_lines;  /* each line that is not blank is an event */
    bool keeps_data;    /* of server-sent events; without this it holds no memory */

    bool has_begun, is_after_cr, has_data, is_error;
    uint8_t place;
    uint8_t word_bytes;
    char word[9]; /* the start of a field's name or of an event's type */
    uint32_t line_bytes, data_bytes;
    Buffer data;
} EventSplitter;

typedef struct {
    Span data;     /* with keeps_data; valid until the next call, and while the input is */
    bool is_error; /* its type is "error" */
} StreamEvent;

typedef enum { SPLIT_NEED_MORE, SPLIT_EVENT, SPLIT_TOO_LARGE /* this is final */ } Split;

/*
 * Takes bytes from the front of `*bytes` up to the next event's end.
 *
 * With keeps_data it also takes a field named `error` for the data of an error event. The standard
 * ignores such a field, but some model servers report a failure so.
 */
Split event_splitter_next(EventSplitter *splitter, Span *bytes, StreamEvent *event);

/* Whether the body's end, now, completes an event: a last line of JSON needs no line feed. */
static inline bool event_splitter_ends_in_event(const EventSplitter *splitter)
{
    return splitter->splits_lines && splitter->has_data;
}

void event_splitter_free(EventSplitter *splitter);
