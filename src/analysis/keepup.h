/*
 * The one test of keeping up: the backlog when the load ended, against the steady level that the
 * run's quietest latency explains. The verdict, a ramp's knee and `find` all ask it.
 */
#pragma once

#include "result/result.h"

typedef struct {
    double ratio;    /* the share of the requests that were answered and not behind; NAN of none */
    double ok_ratio; /* the same, for ok responses */
    double behind;   /* how many were answered only after a steady server would have */
    bool is_growing; /* and had been for the last quarter of the run, which one hiccup is not */
} KeepUp;

/* Of one entry of the result, or with NULL of the whole. */
KeepUp keepup_test(const Result *result, const Entry *entry);

/*
 * The quietest latency: the least time within which a stretch of at least this many requests in a
 * row were all answered. With fewer requests, the slowest of all; 0 with none.
 */
double keepup_quiet_us(const Backlog *backlog, uint64_t least_count);
