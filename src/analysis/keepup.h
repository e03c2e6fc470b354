/*
 * The one test of keeping up: the backlog when the load ended, against the steady level that the
 * run's quietest latency explains. The verdict, a ramp's knee and `find` all ask it.
 */
#pragma once

#include "analysis/quiet.h"
#include "analysis/stall.h"

/* What a result's rate counts: its requests, or its journeys. */
typedef struct {
    double due;
    double lost; /* requests that were not ok, or journeys that failed */
} Load;

Load keepup_load(const Result *result);

typedef struct {
    double ratio;    /* the share of the load that was answered and not behind; NAN of none */
    double ok_ratio; /* the same, for ok responses */
    double behind;   /* how many were answered only after a steady server would have */
    bool is_growing; /* and had been for the last quarter of the run, which one hiccup is not */
} KeepUp;

/*
 * Of one entry of a run or a stage, or with NULL of all of it. A journey that failed was not
 * answered, so for journeys the two ratios are the same.
 */
KeepUp keepup_test(const Result *result, const Entry *entry);
