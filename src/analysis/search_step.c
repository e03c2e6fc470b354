#include "analysis/search_step.h"

#include <math.h>

#include "analysis/verdict.h"
#include "base/units.h"

/* The verdict needs this much of a step to say what gave way. */
#define LEAST_SHARE_OF_STEP 0.25

/*
 * A rate that is 1% above capacity adds 10 ms of waiting each second. A backlog is taken to grow
 * when the median latency climbs at least this steeply between nearly every two of a step's rows,
 * which neither one stall nor noise brings about.
 */
#define GROWING_SLOPE 0.0025
#define GROWING_SHARE_OF_PAIRS 0.85
enum { GROWING_LEAST_ROWS = 5 };

enum { SINKING_INTERVALS = 2, SINKING_LEAST_DUE = 20, RECOVERY_SLACK_US = 5000 };

/* Whether so many requests were already too slow or not ok that the rest cannot make up for it. */
static bool cannot_pass(const StepWatch *watch, const Tally *so_far)
{
    double planned = ceil(watch->rate * (double)watch->duration_ns / NS_PER_S);
    const Histogram *ok = &so_far->ok_latency;
    uint64_t not_ok = counts_total(&so_far->counts) - ok->total;
    bool lost = (double)not_ok > (1 - VERDICT_VALID_SHARE) * planned;
    for (unsigned i = 0; i < watch->gates->count && !lost; i++) {
        const Gate *gate = &watch->gates->items[i];
        if (gate->kind == GATE_ERROR_RATE && !gate->entry) {
            lost = (double)not_ok > gate->limit * planned;
        } else if (gate->kind == GATE_LATENCY && !gate->entry &&
                   gate->statistic.metric == METRIC_LATENCY &&
                   gate->statistic.kind != STATISTIC_MEAN) {
            uint32_t bucket = histogram_bucket((uint64_t)fmin(gate->limit, HISTOGRAM_MAX_US));
            uint64_t slow = ok->total - histogram_count_below(ok, bucket + 1);
            lost = slow + not_ok > statistic_allowance(gate->statistic, (uint64_t)planned);
        }
    }
    return lost;
}

bool step_is_lost(StepWatch *watch, const Stretch *stretch, const Tally *own, const Tally *so_far)
{
    /* Few answers alone could be a slow server's start; with growing latency it is a backlog. */
    double median_us = histogram_percentile_us(&own->latency, 50);
    bool is_sinking = stretch->due >= SINKING_LEAST_DUE &&
                      (double)stretch->arrived_ok < 0.8 * (double)stretch->due &&
                      watch->last_median_us > 0 && median_us > 1.2 * watch->last_median_us;
    watch->sinking_intervals = is_sinking ? watch->sinking_intervals + 1 : 0;
    watch->last_median_us = median_us;
    return (double)stretch->end_ns >= LEAST_SHARE_OF_STEP * (double)watch->duration_ns &&
           (watch->sinking_intervals >= SINKING_INTERVALS || cannot_pass(watch, so_far));
}

/* The run was valid, but this figure was too high or grew. The part that made it is the limit. */
static Limit limit_of_latency(const Result *result, Statistic statistic)
{
    const Evidence *evidence = &result->evidence;
    double latency_us = statistic_us(statistic, &result->tally.latency);
    if (statistic_us(statistic, &result->tally.lag) > latency_us / 2)
        return LIMIT_GENERATOR;
    double first_us = evidence->first_service_sum_us / evidence->first_count;
    double full_us = evidence->full_service_sum_us / evidence->full_count;
    bool queued = statistic_us(statistic, &result->tally.queue) > latency_us / 10;
    return queued && full_us < 1.5 * first_us ? LIMIT_CONNECTIONS : LIMIT_SERVER;
}

static Limit limit_of(const Result *result, const Gates *gates, const GateReport *report)
{
    /* What was in flight when a lost step was ended is no error of the server's. */
    Cause cause = tally_main_cause(&result->tally);
    bool has_errors = cause && cause != CAUSE_INTERRUPTED && cause != CAUSE_DEADLINE;
    Limit limit = result->verdict.limit;
    if (limit == LIMIT_ERRORS && !has_errors)
        limit = LIMIT_NONE;
    for (unsigned i = 0; i < gates->count; i++) {
        const Gate *gate = &gates->items[i];
        if (report->checks[i].passed || gate->kind == GATE_RATE_RATIO)
            continue;
        bool is_latency = gate->kind == GATE_LATENCY;
        /* No pool makes up for requests that take too long once they are sent. */
        if (is_latency && !gate->entry && (limit == LIMIT_NONE || limit == LIMIT_CONNECTIONS) &&
            statistic_us(gate->statistic, &result->tally.service) > gate->limit)
            return LIMIT_SERVER;
        if (limit != LIMIT_NONE)
            continue;
        if (has_errors && (!is_latency || isnan(report->checks[i].value)))
            limit = LIMIT_ERRORS;
        else if (is_latency)
            limit = limit_of_latency(result, gate->statistic);
    }
    /* What is left is a backlog, which shows in the median, where no brief stall does. */
    return limit != LIMIT_NONE ? limit : limit_of_latency(result, STATISTIC_AT(50));
}

static bool backlog_grew(const Timeline *timeline)
{
    double time_us[TIMELINE_MAX_ROWS], median_us[TIMELINE_MAX_ROWS];
    unsigned rows = 0, pairs = 0, climbing = 0;
    for (const TimelineRow *row = timeline->rows; row < timeline->rows + timeline->count; row++) {
        Histogram latency = {0};
        timeline_row_latency(row, &latency);
        time_us[rows] = (double)row->stretch.end_ns / NS_PER_US;
        median_us[rows] = histogram_percentile_us(&latency, 50);
        /* Requests that were never sent are booked at their age, which understates their wait. */
        rows += latency.total && !row->stretch.counts.outcomes[OUTCOME_UNSENT];
        histogram_free(&latency);
    }
    for (unsigned late = 1; late < rows; late++)
        for (unsigned early = 0; early < late; early++, pairs++)
            climbing += median_us[late] - median_us[early] >
                        GROWING_SLOPE * (time_us[late] - time_us[early]);
    return rows >= GROWING_LEAST_ROWS && climbing >= GROWING_SHARE_OF_PAIRS * pairs;
}

StepOutcome step_outcome(const Result *result, const Gates *gates, const GateReport *report)
{
    bool passed = result->verdict.valid && !result->interrupted && !gate_report_failure(report) &&
                  !backlog_grew(&result->timeline);
    return (StepOutcome){passed, passed ? LIMIT_NONE : limit_of(result, gates, report),
                         histogram_summary(&result->tally.service).mean};
}

bool step_shows_recovery(const Result *probe, const Result *passed)
{
    return counts_error_rate(&probe->tally.counts) < 0.5 &&
           histogram_percentile_us(&probe->tally.service, 50) <=
               2 * histogram_percentile_us(&passed->tally.service, 99) + RECOVERY_SLACK_US;
}
