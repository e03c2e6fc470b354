/* The real engine, verdict and search, on a simulated machine. */
#pragma once

#include "report/find.h"
#include "scenario.h"

/* What the network saw of the window's requests, by the same definitions as a result. */
typedef struct {
    uint64_t ok, bad;     /* responses that reached an open socket whole */
    uint64_t received;    /* by the server, a request that was sent again counting again */
    uint64_t most_open;   /* sockets at once */
    Histogram ok_latency; /* true while requests go out in the order of the schedule, with no gap */
    Histogram first_byte; /* likewise, of whole responses */
    double *sent_s;       /* when each request went out, from the window's start, in that order */
    size_t sent_count;    /* unlike the rest, these two include the warm-up's requests */
} TrueRun;

/* For result_free. `truth` may be NULL. */
Result *simulate(const Scenario *scenario, TrueRun *truth);
void true_run_free(TrueRun *truth);

/* The same, under one rule as --abort-on takes it. */
Result *simulate_aborting(const Scenario *scenario, const char *text);

/* `tactus find` from the scenario's rate, with its duration for a step. */
SearchAnswer simulate_find(const Scenario *scenario, const Gates *gates);

/* The same, with every step. It fills a zeroed report, for finder_free_report. */
void simulate_find_steps(const Scenario *scenario, const Gates *gates, FindReport *report);
