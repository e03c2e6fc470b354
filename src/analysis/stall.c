#include "analysis/stall.h"

#include <math.h>

#include "analysis/quiet.h"
#include "base/bounds.h"

/* How long a server that is not stalled takes. */
typedef struct {
    double quiet_us, fastest_us;
} Pace;

static Pace pace_of_backlog(const Backlog *backlog)
{
    return (Pace){quiet_latency_us(backlog, max_u64(4, min_u64(100, backlog->answered / 4))),
                  (double)backlog->fastest_us};
}

/* Users who began together may all be waiting for their slowest step, so that sets the pace. */
static Pace pace_of(const Result *result)
{
    Pace pace = pace_of_backlog(&result->backlog);
    for (unsigned i = 0; result->journeys.count && i < result->entry_count; i++) {
        const Entry *entry = &result->entries[i];
        Pace step = pace_of_backlog(&entry->backlog);
        if (!entry->backlog.answered && entry->tally.service.total)
            step = (Pace){histogram_percentile_us(&entry->tally.service, 90),
                          (double)entry->tally.service.min_us};
        pace = (Pace){fmax(pace.quiet_us, step.quiet_us), fmax(pace.fastest_us, step.fastest_us)};
    }
    return pace;
}

/* Where latency varies, one connection is silent during any slow response, but many seldom are. */
static double longest_by_latency_us(const LoadShape *shape, Pace pace, double shards)
{
    double senders = shape->users ? fmin(shape->users, shape->connections) : shape->connections;
    return 2 * pace.quiet_us + 8 * (pace.quiet_us - pace.fastest_us) / fmax(1, senders / shards);
}

/*
 * However slow it is, a server that is sent a steady stream answers in one. So a gap is a stall if
 * many responses should have come in it: more than at random, or while the first ones are awaited.
 * That says nothing where the load has pauses, or where responses are streams of any length.
 */
static double longest_by_rate_us(const Result *result, Pace pace, double shards)
{
    const LoadShape *shape = &result->shape;
    double per_us =
        fmin(fmin(shape->rate_start, shape->rate_end) / 1e6,
             (double)result->backlog.answered * NS_PER_US / (double)result->duration_ns) /
        shards;
    if (per_us <= 0 || shape->is_uneven || result->stage_count || result->starts.answered)
        return INFINITY;
    double responses = 15 + 4 * sqrt(per_us * pace.quiet_us);
    return fmax(3 * pace.fastest_us, pace.fastest_us + responses / per_us);
}

Stalled stall_measure(const Result *result)
{
    const Stalls *stalls = &result->stalls;
    if (!stalls->lengths.total || !result->backlog.answered)
        return (Stalled){0};
    Pace pace = pace_of(result);
    /* A shard hears only its own responses, and its silences hold up only its share of the load. */
    double shards = fmax(1, stalls->shards);
    double least_us = fmin(longest_by_latency_us(&result->shape, pace, shards),
                           longest_by_rate_us(result, pace, shards));
    double total_us = histogram_sum_above_us(&stalls->lengths, least_us, 0);
    bool overhangs = (double)stalls->last_length_ns / NS_PER_US > least_us;
    double overhang_us = overhangs ? (double)stalls->overhang_ns / NS_PER_US : 0;
    return (Stalled){total_us / shards, fmax(0, total_us - overhang_us) / shards};
}
