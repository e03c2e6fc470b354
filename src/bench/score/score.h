/*
 * Scores, each term against the best value in the field:
 *
 *     score = 100 x min(1, ok rate / (0.95 x offered rate)) x the weighted sum of the terms
 */
#pragma once

#include "bench/profile.h"
#include "result/result.h"

/* No run has more requests, and a few such counts add up without overflow. */
#define SCORE_MAX_COUNT (UINT64_C(1) << 53)

/* Why an entry has no rank. */
typedef enum {
    FLAG_NONE,
    FLAG_MISSED_RATE,
    FLAG_GENERATOR, /* it missed the rate, and the generator was the reason */
    FLAG_CONNECTIONS,
    FLAG_SERVER,
    FLAG_ERRORS,
    FLAG_NOT_OK, /* it held the rate, but over 1% of its requests were not ok */
    FLAG_INTERRUPTED,
    FLAG_BROKEN_MERGE,
    FLAG_NO_COST,
    FLAG_NO_LATENCY,
    FLAG_COUNT
} Flag;
extern const char *const FLAG_WORDS[FLAG_COUNT];

/* Of a run that is not valid. */
Flag flag_of_limit(Limit limit);

/* What one run brings. A figure that does not exist is NAN. The latencies are those of
 * statistic_judged_us, and so may be INFINITY. */
typedef struct {
    double value_us[TERM_COUNT]; /* CPU for each ok response, and the latencies */
    double offered_rate, ok_rate, rate_ratio;
    double memory_bytes;
    Flag flag;
} Figures;

Figures figures_of_result(const Result *result);

/*
 * Raises the latencies to what they are when requests that were not ok count as too slow. Without a
 * histogram of the ok requests (an empty one), only those that fall on such a request change.
 */
void figures_count_failures(Figures *figures, const Counts *counts, const Histogram *ok_latency);

typedef struct {
    Figures figures;
    size_t index; /* the caller's, to find it again after the sort; it also breaks ties */

    /* From score_rank. */
    double rate_factor;
    double points[TERM_COUNT]; /* each term's part of the score */
    double score;              /* to two decimals; NAN if a weighed figure is missing */
    size_t rank;               /* from 1, shared by equal scores; 0 when flagged */
} Standing;

/* What the scores were measured against. */
typedef struct {
    Weights weights;
    double best_us[TERM_COUNT];
    bool latency_alone; /* the cost was unknown, and the other terms share its weight */
    bool none_held;     /* every entry is flagged, so the best values are theirs */
} Yardstick;

/* When the cost is left out of a score. */
typedef enum { COST_UNLESS_ALL_LACK_IT, COST_UNLESS_ONE_LACKS_IT } CostRule;

/* Scores and sorts them: the ranked ones best first, then the flagged ones likewise. */
Yardstick score_rank(Standing *standings, size_t count, const Weights *weights, CostRule rule);
