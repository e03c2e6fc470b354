/* The figures that a comparison covers, and how sure one side's runs are of each. */
#pragma once

#include "result/result.h"
#include "result/statistic.h"

typedef enum {
    METRIC_LATENCY,
    METRIC_RATE, /* ok responses a second */
    METRIC_ERROR_RATE,
    METRIC_SERVER_CPU, /* for each ok response */
    METRIC_SERVER_MEMORY,
    METRIC_KIND_COUNT
} MetricKind;

typedef struct {
    MetricKind kind;
    Statistic statistic; /* of latency */
    const char *entry;   /* NULL for the whole run; not owned */
} Metric;

/* Reads a statistic's name, or rate, error_rate, cpu or memory. It leaves `entry` alone. */
bool metric_parse(Span name, Metric *metric);

/* "p99" or "login:error_rate". A new string, for free(). */
char *metric_name(const Metric *metric);

/* In microseconds, requests a second, a share or bytes. NAN where the run has none. */
double metric_value(const Metric *metric, const Result *result);

/*
 * Changes are judged as ratios, on a logarithmic scale, where latencies are near to symmetric. The
 * error rate, which is often 0, is judged by its difference.
 */
bool metric_is_ratio(const Metric *metric);
double metric_to_scale(const Metric *metric, double value);

/* A variance on that scale, and the degrees of freedom behind it. NAN where there is none. */
typedef struct {
    double variance, freedom;
} Spread;

/* Of one value, from a sample of `count`. */
Spread spread_of(const double *values, size_t count);
Spread spread_larger(Spread a, Spread b);

/* What chance alone leaves open in a run's figure: its count of requests, and rounding. */
Spread metric_chance_spread(const Metric *metric, const Result *result);

/* What the run's windows say of its figure. */
Spread metric_window_spread(const Metric *metric, const Result *result);
