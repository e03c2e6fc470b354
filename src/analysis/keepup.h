/*
 * The one test of keeping up: the backlog when the load ended, against the steady level that the
 * run's quietest latency explains. The verdict, a ramp's knee and `find` all ask it.
 */
#pragma once

#include "analysis/quiet.h"
#include "analysis/stall.h"

typedef struct {
    double ratio;    /* the share of the requests that were answered and not behind; NAN of none */
    double ok_ratio; /* the same, for ok responses */
    double behind;   /* how many were answered only after a steady server would have */
    bool is_growing; /* and had been for the last quarter of the run, which one hiccup is not */
} KeepUp;

/* Of one entry of the result, or with NULL of the whole. */
KeepUp keepup_test(const Result *result, const Entry *entry);
