/*
 * The table of what is timed. The ledger, the JSON, merging, gates, comparisons and the reports all
 * walk it, so a new metric is a row here and the one line that records it.
 */
#pragma once

#include <stdbool.h>

/* Where a metric's summary stands in a result. A run that has nothing of a group lacks it. */
typedef enum { GROUP_NONE, GROUP_STREAM, GROUP_LLM, GROUP_COUNT } MetricGroup;

/*
 * X(constant, name, label, is_part, group). In a result the summary is `<name>_us`. A part is one
 * of the three that add up to a request's latency.
 *
 * Of the metrics in no group, only ok_latency is limited to ok requests. The others hold a sample
 * for every request that got so far, however it ended, and a result saved before a metric existed
 * has none. A metric in a group may have any number of samples for a request.
 */
/* clang-format off */
#define METRICS(X)                                                                                 \
    X(LATENCY, latency, "latency", false, NONE)     /* from due to the outcome; none if shed */    \
    X(OK_LATENCY, ok_latency, "ok only", false, NONE)                                              \
    X(FIRST_BYTE, first_byte, "first byte", false, NONE)      /* from due, like the next two */    \
    X(FIRST_EVENT, first_event, "1st event", false, STREAM)                                        \
    X(TTFT, ttft, "TTFT", false, LLM)               /* to the first chunk with a token */          \
    X(GAP, gap, "gap", false, STREAM)               /* between a stream's events */                \
    X(ITL, itl, "ITL", false, LLM)                  /* between chunks with tokens */               \
    X(TPOT, tpot, "TPOT", false, LLM)               /* an answer's time for each later token */    \
    X(SERVICE, service, "service", true, NONE)      /* from sent to the outcome */                 \
    X(QUEUE, queue, "queue", true, NONE)            /* the wait for a free connection */           \
    X(LAG, lag, "lag", true, NONE)                  /* the generator's own delay */
/* clang-format on */

typedef enum {
#define X(constant, name, label, is_part, group) METRIC_##constant,
    METRICS(X)
#undef X
        METRIC_COUNT
} Metric;

typedef struct {
    const char *name, *label;
    const char *summary_key, *histogram_key;
    bool is_part;
    MetricGroup group;
} MetricRow;

extern const MetricRow METRIC_ROWS[METRIC_COUNT];
