/* A figure of a latency distribution, as gates and comparisons name it: p99, max or mean. */
#pragma once

#include "result/histogram.h"

typedef enum { STATISTIC_PERCENTILE, STATISTIC_MAX, STATISTIC_MEAN } StatisticKind;

typedef struct {
    StatisticKind kind;
    double percent; /* of a percentile: above 0, at most 100 */
} Statistic;

/* Reads p50, p99.9, p99_9, max or mean, in any letter case. */
bool statistic_parse(Span name, Statistic *statistic);

/* Its name, after "ENTRY:" if `entry` is not NULL. A new printable string, for free(). */
char *statistic_name(Statistic statistic, const char *entry);

/* NAN for an empty histogram. */
double statistic_us(Statistic statistic, const Histogram *histogram);

/* The parts of "[ENTRY:]NAME=VALUE". An entry's name may itself hold colons and equals signs. */
typedef struct {
    Span entry, name, value;
} Clause;

/* False without an equals sign, or with a colon that follows nothing. */
bool statistic_split_clause(const char *text, Clause *clause);
