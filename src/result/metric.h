/*
 * The table of what is timed. The ledger, the JSON, merging, gates, comparisons and the reports all
 * walk it, so a new metric is a row here and the one line that records it.
 */
#pragma once

#include <stdbool.h>

/*
 * X(constant, name, label, is_part). In a result the summary is `<name>_us`. A part is one of the
 * three that add up to a request's latency.
 *
 * Only ok_latency is limited to ok requests. The others hold a sample for every request that got so
 * far, however it ended, and a result saved before a metric existed has none.
 */
#define METRICS(X)                                                                                 \
    X(LATENCY, latency, "latency", false) /* from due to the outcome; none if it was shed */       \
    X(OK_LATENCY, ok_latency, "ok only", false)                                                    \
    X(FIRST_BYTE, first_byte, "first byte", false) /* from due to the response's first byte */     \
    X(SERVICE, service, "service", true)           /* from sent to the outcome */                  \
    X(QUEUE, queue, "queue", true)                 /* the wait for a free connection */            \
    X(LAG, lag, "lag", true)                       /* the generator's own delay */

typedef enum {
#define X(constant, name, label, is_part) METRIC_##constant,
    METRICS(X)
#undef X
        METRIC_COUNT
} Metric;

typedef struct {
    const char *name, *label;
    const char *summary_key, *histogram_key;
    bool is_part;
} MetricRow;

extern const MetricRow METRIC_ROWS[METRIC_COUNT];
