#include "load/keepup.h"

#include <math.h>

#include "base/bounds.h"

static uint32_t bucket_of(int64_t time_ns)
{
    return histogram_bucket((uint64_t)time_ns / NS_PER_US);
}

static uint32_t group_of(int64_t due_ns)
{
    return bucket_of(due_ns) / 128;
}

void keepup_record(KeepUp *keepup, int64_t due_ns, int64_t service_ns, int64_t arrival_ns, bool ok)
{
    if (due_ns >= 0 && due_ns <= keepup->end_ns / 10) {
        uint32_t group = group_of(due_ns);
        keepup->service[group].longest_ns = latest(keepup->service[group].longest_ns, service_ns);
        keepup->service[group].sum_ns += (double)service_ns;
        keepup->service[group].count++;
    }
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
    for (size_t i = 0; i < KEEPUP_GROUPS; i++) {
        sum->service[i].longest_ns =
            latest(sum->service[i].longest_ns, part->service[i].longest_ns);
        sum->service[i].sum_ns += part->service[i].sum_ns;
        sum->service[i].count += part->service[i].count;
    }
}

static double count_due(const Schedule *schedule, int64_t from_ns, int64_t to_ns)
{
    Lane all;
    lane_init(&all, schedule, 0, 1, 1);
    lane_take(&all, lane_count_before(&all, from_ns, UINT64_MAX));
    /* An even schedule fits one request more into some spans than into others of the same length.
     */
    double even = floor(schedule_expected(schedule, from_ns, to_ns) + 1e-6);
    double exact = (double)lane_count_before(&all, to_ns, UINT64_MAX);
    return schedule->poisson ? exact : fmin(exact, even);
}

void keepup_conclude(const KeepUp *keepup, const Schedule *schedule, Evidence *evidence)
{
    int64_t longest_ns = 0;
    double sum_ns = 0, count = 0;
    for (uint32_t i = 0; i <= group_of(keepup->end_ns / 10); i++) {
        longest_ns = latest(longest_ns, keepup->service[i].longest_ns);
        sum_ns += keepup->service[i].sum_ns;
        count += keepup->service[i].count;
    }
    int64_t start_ns = earliest(longest_ns, keepup->end_ns / 2);
    uint64_t early_ok = histogram_count_below(&keepup->early_ok, bucket_of(start_ns));
    uint64_t early_bad = histogram_count_below(&keepup->early_bad, bucket_of(start_ns));
    evidence->span_arrived = (double)(keepup->arrived - early_ok - early_bad);
    evidence->span_arrived_ok = (double)(keepup->arrived_ok - early_ok);

    /*
     * When the rate varies, a steady server's answers follow the rate of one service time ago, so
     * the requests are counted that much earlier. At an even rate that would change nothing.
     */
    bool varies = schedule->poisson || schedule->rate_start != schedule->rate_end;
    int64_t delay_ns = varies && count > 0 ? earliest((int64_t)(sum_ns / count), start_ns) : 0;
    evidence->span_due = count_due(schedule, start_ns - delay_ns, keepup->end_ns - delay_ns);
}

void keepup_free(KeepUp *keepup)
{
    histogram_free(&keepup->early_ok);
    histogram_free(&keepup->early_bad);
}
