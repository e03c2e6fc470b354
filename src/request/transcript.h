/* The exchanges of --debug: one request with its redirects, or one user's journey. */
#pragma once

#include "proto/request.h"
#include "request/catalog.h"

enum { TRANSCRIPT_MAX_EXCHANGES = 100 };

/* All zeros is an empty one. */
typedef struct {
    struct WatchedExchange *first, *last;
    unsigned count;   /* of requests */
    bool is_open;     /* the last exchange is under way, and is within the limit */
    Secrets captured; /* what the journey has captured so far that may not be shown */
} Recording;

/* Begins an exchange, unless one is under way. `hop` counts the redirects that led to it. */
void transcript_add_request(Recording *recording, const Catalog *catalog, const Request *request,
                            unsigned hop);

/* Each takes a part of that exchange, as it happens. */
void transcript_add_trace(Recording *recording, TraceId id);
void transcript_add_wire(Recording *recording, Span bytes);
void transcript_add_field(Recording *recording, Span name, Span value);
void transcript_add_body(Recording *recording, Span bytes);
void transcript_add_capture(Recording *recording, const Lookup *lookup, Span value);
void transcript_end(Recording *recording, unsigned status);

/* What may be shown of all that has come so far. Valid until the next call, and never NULL. */
const Transcript *transcript_show(Recording *recording);

void transcript_free(Recording *recording);
void transcript_free_shown(Transcript *shown);
