/*
 * The search for the highest rate that passes: grow, bisect, confirm. It sends nothing and reads no
 * clock: the caller runs each step that it proposes and records the outcome.
 */
#pragma once

#include "result/result.h"

/* The answer is within this share of the lowest rate that failed. */
#define SEARCH_PRECISION 0.03

enum { SEARCH_MAX_STEPS = 80 };

typedef struct {
    double start_rate, least_rate, most_rate;
    uint32_t least_connections, most_connections; /* equal, for a pool that must not grow */
    uint32_t depth;
} SearchSettings;

typedef struct {
    double rate;
    uint32_t connections;
} SearchStep;

typedef struct {
    bool passed;
    Limit limit;       /* what gave way, if it did not pass */
    double service_us; /* the mean; NAN without responses */
} StepOutcome;

/* What is known of one rate. */
typedef struct {
    double rate;
    unsigned passes, failures;
    unsigned last_pass, last_failure; /* the steps' places, from 0 */
    unsigned blame[LIMIT_COUNT];      /* failures by limit */
} SearchPoint;

/* Set `settings`; the rest starts as zeros. */
typedef struct {
    SearchSettings settings;
    SearchPoint points[SEARCH_MAX_STEPS];
    unsigned point_count, step_count;
    double quickest_service_us;  /* 0 until known */
    double connections_per_rate; /* what a pool that proved too small has taught */
    SearchStep retry;            /* a step to run again with a larger pool, or zeros */
} Search;

typedef struct {
    double max_rate;                /* NAN if no rate passed */
    double failed_rate;             /* the lowest that failed; NAN if none did */
    unsigned max_step, failed_step; /* the last step that passed, and failed, at those rates */
    Limit limit;                    /* what gave way at `failed_rate` */
    bool confirmed; /* the search is complete, and both rates gave their outcome twice */
} SearchAnswer;

/* False when the search is over. */
bool search_next(const Search *search, SearchStep *step);

/* Whether the step counted. One that lacked connections does not, if the pool can still grow. */
bool search_record(Search *search, SearchStep step, StepOutcome outcome);

/* What is known so far. */
SearchAnswer search_answer(const Search *search);
