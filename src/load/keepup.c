#include "load/keepup.h"

#include <math.h>

#include "base/bounds.h"

/* Latency has not risen if it is within this factor, plus this many standard errors. */
#define STEADY_FACTOR 1.02
#define SIGMAS 3

static uint32_t bucket_of(int64_t time_ns)
{
    return histogram_bucket((uint64_t)time_ns / NS_PER_US);
}

static uint32_t group_of(int64_t due_ns)
{
    return bucket_of(due_ns) / 128;
}

static void group_add(KeepUpGroup *sum, KeepUpGroup part)
{
    sum->longest_service_ns = max_ns(sum->longest_service_ns, part.longest_service_ns);
    sum->count += part.count;
    sum->ok_count += part.ok_count;
    sum->latency_sum_ns += part.latency_sum_ns;
    sum->latency_squares += part.latency_squares;
}

void keepup_record(KeepUp *keepup, int64_t due_ns, int64_t service_ns, int64_t arrival_ns, bool ok)
{
    double latency_ns = (double)(arrival_ns - due_ns);
    if (due_ns >= 0)
        group_add(&keepup->groups[group_of(due_ns)],
                  (KeepUpGroup){service_ns, 1, ok, latency_ns, latency_ns * latency_ns});
    if (arrival_ns < 0 || arrival_ns >= keepup->end_ns)
        return;
    keepup->arrived++;
    keepup->arrived_ok += ok;
    if (arrival_ns < keepup->end_ns / 2)
        histogram_record(ok ? &keepup->early_ok : &keepup->early_bad,
                         (uint64_t)arrival_ns / NS_PER_US, 1);
}

void keepup_add(KeepUp *sum, const KeepUp *part)
{
    sum->arrived += part->arrived;
    sum->arrived_ok += part->arrived_ok;
    histogram_add(&sum->early_ok, &part->early_ok);
    histogram_add(&sum->early_bad, &part->early_bad);
    for (size_t i = 0; i < KEEPUP_GROUPS; i++)
        group_add(&sum->groups[i], part->groups[i]);
}

static KeepUpGroup groups_between(const KeepUp *keepup, uint32_t first, uint32_t end)
{
    KeepUpGroup sum = {0};
    for (uint32_t i = first; i < end; i++)
        group_add(&sum, keepup->groups[i]);
    return sum;
}

static double mean_ns(KeepUpGroup group)
{
    return group.count > 0 ? group.latency_sum_ns / group.count : 0;
}

static double variance(KeepUpGroup group)
{
    return group.count > 0 ? fmax(0, group.latency_squares / group.count - pow(mean_ns(group), 2))
                           : 0;
}

static double count_exactly(const Schedule *schedule, int64_t from_ns, int64_t to_ns)
{
    Lane all;
    lane_init(&all, schedule, 0, 1, 1);
    lane_take(&all, lane_count_before(&all, from_ns, UINT64_MAX));
    return (double)lane_count_before(&all, to_ns, UINT64_MAX);
}

static double count_due(const Schedule *schedule, int64_t from_ns, int64_t to_ns)
{
    /* An even schedule fits one request more into some spans than into others of the same length.
     */
    double even = floor(schedule_expected(schedule, from_ns, to_ns) + 1e-6);
    return fmin(count_exactly(schedule, from_ns, to_ns), schedule->poisson ? INFINITY : even);
}

/*
 * Whether so many responses are missing from the span only because the number in flight differs at
 * its two edges: by chance, or because the first tenth did not show how slow a steady server can
 * be. That needs every request answered, and latency in the second half no higher than in the
 * first.
 */
static bool is_edge_effect(const KeepUp *keepup, const Schedule *schedule, int64_t start_ns,
                           double missing)
{
    uint32_t middle = group_of(keepup->end_ns / 2);
    KeepUpGroup early = groups_between(keepup, 0, middle),
                late = groups_between(keepup, middle, KEEPUP_GROUPS);
    if (early.count + late.count < count_exactly(schedule, 0, keepup->end_ns) || early.count == 0 ||
        late.count == 0)
        return false;
    double error_ns = sqrt(variance(early) / early.count + variance(late) / late.count);
    double per_ns =
        fmax(schedule->rate_start, schedule->rate_end) / schedule->shard_count / NS_PER_S;
    /* The number in flight varies by at most the rate times the deviation over root 3, at each
     * edge. */
    double chance = sqrt(2 * per_ns * sqrt(fmax(variance(early), variance(late)) / 3));
    double unforeseen = per_ns * fmax(0, fmax(mean_ns(early), mean_ns(late)) - (double)start_ns);
    return mean_ns(late) <= STEADY_FACTOR * mean_ns(early) + SIGMAS * error_ns &&
           missing <= SIGMAS * chance + unforeseen + 1;
}

void keepup_conclude(const KeepUp *keepup, const Schedule *schedule, int64_t window_ns,
                     Evidence *evidence)
{
    KeepUpGroup first = groups_between(keepup, 0, group_of(keepup->end_ns / 10) + 1);
    int64_t start_ns = min_ns(first.longest_service_ns, keepup->end_ns / 2);
    uint64_t early_ok = histogram_count_below(&keepup->early_ok, bucket_of(start_ns));
    uint64_t early_bad = histogram_count_below(&keepup->early_bad, bucket_of(start_ns));
    double arrived = (double)(keepup->arrived - early_ok - early_bad),
           arrived_ok = (double)(keepup->arrived_ok - early_ok);

    /*
     * When the rate varies, a steady server's answers follow the rate of one latency ago, so the
     * requests are counted that much earlier. At an even rate that would change nothing.
     */
    bool ramps = schedule->rate_start != schedule->rate_end;
    int64_t delay_ns = ramps || schedule->poisson ? min_ns((int64_t)mean_ns(first), start_ns) : 0;
    double due = count_due(schedule, start_ns - delay_ns, keepup->end_ns - delay_ns);

    KeepUpGroup all = groups_between(keepup, 0, KEEPUP_GROUPS);
    double whole_due = schedule_expected(schedule, 0, window_ns);
    if (arrived < due && is_edge_effect(keepup, schedule, start_ns, due - arrived)) {
        arrived = due;
        arrived_ok = due * all.ok_count / all.count;
    } else if (arrived < due && !ramps && window_ns > 2 * keepup->end_ns) {
        /* A counted run that went on long after its schedule: the span would show almost none of
         * it. */
        due = whole_due;
        arrived = all.count;
        arrived_ok = all.ok_count;
    }
    evidence->span_due = due;
    evidence->span_arrived = arrived;
    evidence->span_arrived_ok = arrived_ok;
}

void keepup_free(KeepUp *keepup)
{
    histogram_free(&keepup->early_ok);
    histogram_free(&keepup->early_bad);
}
