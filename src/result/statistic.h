/* A figure of a latency distribution, as gates and comparisons name it: p99, first_byte.max. */
#pragma once

#include "result/journeys.h"
#include "result/tally.h"

typedef enum { STATISTIC_PERCENTILE, STATISTIC_MAX, STATISTIC_MEAN } StatisticKind;

typedef struct {
    StatisticKind kind;
    double percent;   /* of a percentile: above 0, at most 100 */
    Metric metric;    /* latency, unless it is set */
    bool of_journeys; /* of their times, in place of a metric of requests */
} Statistic;

#define STATISTIC_AT(percentile)                                                                   \
    ((Statistic){.kind = STATISTIC_PERCENTILE, .percent = (percentile)})

/* Reads p50, p99.9, p99_9, max or mean, after "METRIC." if it is not of latency, in any case. */
bool statistic_parse(Span name, Statistic *statistic, Error *error);

/* Its name, after "ENTRY:" if `entry` is not NULL. A new printable string, for free(). */
char *statistic_name(Statistic statistic, const char *entry);

/* The figure as it was measured, for showing. NAN for an empty histogram. */
double statistic_us(Statistic statistic, const Histogram *histogram);

/*
 * The figure by which a server is judged, in every gate, comparison and score. A request that was
 * not ok counts as slower than any that was, however quickly it failed. So the figure is INFINITY
 * when it falls on such a request: p99 once over 1% were not ok, and max and mean after one.
 * NAN without requests, or in a result that lacks the metric.
 */
double statistic_judged_us(Statistic statistic, const Tally *tally);

/*
 * The same from the outcomes and any histogram of their requests. Where the histogram also holds
 * requests that were not ok, they are taken to be its quickest, so that the figure never flatters.
 * With an empty histogram it is INFINITY if the outcomes alone decide that, and else NAN.
 */
double statistic_judged_in_us(Statistic statistic, const Counts *counts,
                              const Histogram *histogram);

/*
 * The same for journeys. One that failed is slower than any other. An unfinished one counts against
 * every time that it had already passed, and is otherwise left out. NAN if none came to an end.
 */
double statistic_judged_journeys_us(Statistic statistic, const JourneyTally *tally);

/* How many of `total` requests lie above the figure, and so may be slow or not ok at no cost. */
uint64_t statistic_allowance(Statistic statistic, uint64_t total);

/* The parts of "[ENTRY:]NAME=VALUE". An entry's name may itself hold colons and equals signs. */
typedef struct {
    Span entry, name, value;
} Clause;

/* False without an equals sign, or with a colon that follows nothing. */
bool statistic_split_clause(const char *text, Clause *clause);
