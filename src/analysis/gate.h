/*
 * Limits that a run must keep. For a latency gate a request that was not ok counts as too slow, no
 * data fails every gate, and with any gate a run that is not valid fails.
 */
#pragma once

#include "result/result.h"
#include "result/statistic.h"

/* 1 failure in 100 is within 1%, whichever way the two doubles were rounded. */
#define GATE_ROUNDING 1e-14

typedef enum { GATE_LATENCY, GATE_ERROR_RATE, GATE_RATE_RATIO } GateKind;

typedef struct {
    GateKind kind;
    Statistic statistic; /* of a latency gate */
    char *entry;         /* NULL for the whole run */
    double limit;        /* microseconds or a share */
} Gate;

/* All zeros is no gate. */
typedef struct Gates {
    Gate *items;
    unsigned count;
} Gates;

void gates_add_p99(Gates *gates, int64_t limit_ns);
void gates_add_min_rate_ratio(Gates *gates, double ratio);

/* Reads "[ENTRY:][METRIC.]p50=2ms"; also max and mean. The error does not name the option. */
bool gates_add_slo(Gates *gates, const char *text, Error *error);

/* Reads "[ENTRY:]1%" or "[ENTRY:]0.01". The error does not name the option. */
bool gates_add_max_error_rate(Gates *gates, const char *text, Error *error);

/* The longest limit of any latency gate, or 0. A shorter timeout would fail what the gate allows.
 */
int64_t gates_longest_limit_ns(const Gates *gates);

/* Refuses a gate on an entry that is not among these. Call it before the run. */
bool gates_check_entries(const Gates *gates, const char *const *names, size_t count, Error *error);

void gates_free(Gates *gates);

/* One gate's judgement. Its text is printable. */
typedef struct {
    char *name; /* "p99", "login:max", "error_rate", "rate_ratio" or "valid" */
    bool passed;
    double limit, value; /* microseconds or a share; NAN where there is none */
    char *detail;        /* "p99 is 1.20 ms, within 20.0 ms" */
    bool inconclusive;   /* it did not pass because the evidence cannot decide */
} GateCheck;

/* A check for each gate and then one of validity; none without gates. */
typedef struct {
    GateCheck *checks;
    unsigned count;
} GateReport;

GateReport gates_judge(const Gates *gates, const Result *result);

/* The first check that failed, or NULL. */
const GateCheck *gate_report_failure(const GateReport *report);

void gate_report_free(GateReport *report);

/* An entry's tally, empty if there is no such entry; or for NULL the run's. */
const Tally *gate_tally(const Result *result, const char *entry);
