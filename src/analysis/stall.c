#include "analysis/stall.h"

#include <math.h>

#include "analysis/quiet.h"
#include "base/bounds.h"

/* Where latency varies, one connection is silent during any slow response, but many seldom are. */
static double longest_by_latency_us(const Result *result, double quiet_us)
{
    double spread_us = quiet_us - (double)result->backlog.fastest_us;
    return 2 * quiet_us + 8 * spread_us / fmax(1, result->shape.connections);
}

/*
 * However slow it is, a server that is sent a steady stream answers in one. So a gap is a stall if
 * many responses should have come in it: more than at random, or while the first ones are awaited.
 */
static double longest_by_rate_us(const Result *result, double quiet_us)
{
    const Backlog *backlog = &result->backlog;
    double per_us = fmin(fmin(result->shape.rate_start, result->shape.rate_end) / 1e6,
                         (double)backlog->answered * NS_PER_US / (double)result->duration_ns);
    double fastest_us = (double)backlog->fastest_us, responses = 15 + 4 * sqrt(per_us * quiet_us);
    return per_us > 0 ? fmax(3 * fastest_us, fastest_us + responses / per_us) : INFINITY;
}

Stalled stall_measure(const Result *result)
{
    const Stalls *stalls = &result->stalls;
    uint64_t answered = result->backlog.answered;
    if (!stalls->lengths.total || !answered)
        return (Stalled){0};
    double quiet_us = quiet_latency_us(&result->backlog, max_u64(4, min_u64(100, answered / 4)));
    double least_us =
        fmin(longest_by_latency_us(result, quiet_us), longest_by_rate_us(result, quiet_us));
    double total_us = histogram_sum_above_us(&stalls->lengths, least_us, 0);
    bool overhangs = (double)stalls->last_length_ns / NS_PER_US > least_us;
    return (Stalled){total_us,
                     fmax(0, total_us - (overhangs ? (double)stalls->overhang_ns / NS_PER_US : 0))};
}
