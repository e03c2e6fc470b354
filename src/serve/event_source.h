/*
 * One streamed response of the reference server: numbered events, or a mock model's tokens. Event k
 * is due at a set time after the request, so a late event does not delay the next.
 */
#pragma once

#include "base/buffer.h"
#include "serve/outlet.h"
#include "serve/route.h"

typedef struct {
    RouteKind kind;
    int64_t first_ns, gap_ns;
    uint64_t count; /* of events or tokens */
    uint64_t sent;
    uint64_t prompt_words;
    bool as_lines, tells_usage;
    Buffer body; /* a model's request, until it is whole */
} EventSource;

/* Reads the settings in a target's query. NULL, with the route refused, if one is bad. */
EventSource *event_source_new(Route *route, Span target);
void event_source_free(EventSource *source); /* it may be NULL */

/* Each of these two may refuse the route. */
void event_source_take_body(EventSource *source, Route *route, Span bytes);
void event_source_end_request(EventSource *source, Route *route);

/* The lines for the response's head. */
Span event_source_fields(const EventSource *source);

/* Puts what follows the head at once. */
void event_source_begin(const EventSource *source, Outlet *outlet);

/* How long after the request the next event is due. */
static inline int64_t event_source_next_ns(const EventSource *source)
{
    return source->first_ns + (int64_t)source->sent * source->gap_ns;
}

/* Puts the events that are due by then, until the outlet is full. True once the body has ended. */
bool event_source_put_due(EventSource *source, Outlet *outlet, int64_t elapsed_ns);
