/* The run's own thread, while the workers run: it gathers their intervals and tells the observers.
 */
#pragma once

#include "load/run.h"
#include "load/worker.h"

/* Set all but the last two. */
typedef struct {
    const Plan *plan;
    const Schedule *schedule;
    Control *control;
    Worker *workers;
    uint32_t worker_count;
    const RunObserver *observers;
    size_t observer_count;

    bool interrupted; /* by a signal or an observer */
    bool stop_passed_on;
} Collector;

/* Sleeps until there is news or the clock reaches `until_ns`, and passes a stop on to the workers.
 */
void collector_wait(Collector *collector, int64_t until_ns);

/* Waits until every worker is ready or the run is stopped, and meanwhile tells of idle connections.
 */
void collector_await_ready(Collector *collector);

/*
 * Follows a run that has begun until every worker has closed its ledger, and fills in the result's
 * duration, tally, timeline and CPU time.
 */
void collector_follow(Collector *collector, Result *result);
