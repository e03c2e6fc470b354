/*
 * All that one thread has for one server: its requests under way, its connections and the way from
 * one to the other. Origins share none of it, so a server that stalls holds up no other.
 */
#pragma once

#include "load/dispatch.h"

typedef struct {
    Flights flights;
    Streams streams;
    Wire wire;
    Pool pool;
    Unsent unsent;
    Dispatch dispatch;
    uint64_t early_reconnects; /* before the window; the owner sets it */
} Origin;

/* What a thread's origins share. */
typedef struct {
    Feed *feed;
    Timing *timing;
    Ledger *ledger;
    uint32_t depth;
    Flights *const *flights_by_origin; /* NULL unless redirects are followed */
    Users *owners;                     /* with --own-connections; else NULL */
} OriginShare;

/* The pool's plan has this origin's destination. `number` is its place among the source's. */
void origin_init(Origin *origin, unsigned number, const PoolSpec *pool, Arrivals *arrivals,
                 const OriginShare *share);
void origin_free(Origin *origin);

/* The window opens at this time. */
void origin_begin(Origin *origin, int64_t window_start_ns);

/* Once its thread has ended: adds what its connections saw of a window this long to the evidence.
 */
void origin_add_evidence(const Origin *origin, double window_ns, Evidence *evidence);

/* Once its thread has ended: adds its connections, addresses and causes to the result. */
void origin_report(Origin *origin, Result *result);
