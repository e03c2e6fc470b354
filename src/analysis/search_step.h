/* Judging one step of a search: while it runs, and afterwards. */
#pragma once

#include "analysis/gate.h"
#include "analysis/search.h"

/* Set the first four members; the rest starts as zeros. */
typedef struct {
    const Gates *gates;
    double rate;
    int64_t duration_ns;
    bool counts_journeys;
    uint64_t failed_journeys;
    unsigned sinking_intervals; /* in a row */
    double last_median_us;
} StepWatch;

/* Hears of each interval, with its own tally and the step's. True once the step is clearly lost. */
bool step_is_lost(StepWatch *watch, const Stretch *stretch, const Tally *own, const Tally *so_far);

/* `report` is from gates_judge. A step that was cut short, or whose backlog grew, has not passed.
 */
StepOutcome step_outcome(const Result *result, const Gates *gates, const GateReport *report);

/* Whether a few requests, sent one at a time, were served as they were at a rate that passed. */
bool step_shows_recovery(const Result *probe, const Result *passed);
