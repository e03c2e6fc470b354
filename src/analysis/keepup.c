/*
 * A steady server has a backlog too: at 100 requests a second and 2 s each, 200 are always in
 * flight. So each stretch of the run is taken in turn as a sample of what is normal. If all of a
 * stretch's requests were answered within 2.1 s, then 2.1 s after the end of the load hardly any
 * should be left. If more are left than chance explains, the server was behind. So it was if,
 * beyond chance, none of its last requests was as quick as the earlier ones.
 *
 * A queue only makes its own stretch a more lenient sample, and the others still count. After a
 * stall every stretch might be lenient, so a run that had one is not taken for steady at all.
 *
 * The ratio itself is a count: a server that kept up is credited with every response, and one that
 * did not with those that came in time for its fastest latency.
 */
#include "analysis/keepup.h"

#include <math.h>
#include <stdlib.h>

#include "base/bounds.h"
#include "base/memory.h"

/* A backlog is beyond chance if a steady server would leave it less often than this. */
#define CHANCE 1e-3

/* A stretch's slowest is taken this much longer, since no server repeats a time exactly. */
#define MARGIN 1.02

/* A Backlog, with the sums that the test looks up again and again. */
typedef struct {
    const Backlog *backlog;
    unsigned slot_count;
    double due_from[BACKLOG_SLOTS + 1]; /* answered requests that were due in this slot or later */
    double *late_from;                  /* late responses in this bucket or a later one */
    uint32_t bucket_count;
} Curve;

static Curve curve_of(const Backlog *backlog)
{
    const Histogram *late = &backlog->late;
    Curve curve = {.backlog = backlog, .bucket_count = histogram_bucket(late->max_us) + 1};
    for (unsigned i = BACKLOG_SLOTS; i-- > 0;) {
        curve.due_from[i] = curve.due_from[i + 1] + (double)backlog->slots[i].answered;
        curve.slot_count += curve.due_from[i] > 0;
    }
    curve.late_from = memory_new(curve.bucket_count + 1, sizeof(double));
    for (uint32_t i = curve.bucket_count; i-- > 0;)
        curve.late_from[i] = curve.late_from[i + 1] + (double)late->counts[i];
    return curve;
}

/* When a slot ends, from the end of the load: so 0 or less. The last takes all that is left. */
static double slot_end_us(const Backlog *backlog, unsigned slot)
{
    if (slot == BACKLOG_SLOTS - 1)
        return 0;
    return (double)min_ns(0, (slot + 1) * backlog->slot_ns - backlog->end_ns) / NS_PER_US;
}

/*
 * At least how many of the requests that were due by the end of this slot were still unanswered a
 * latency later. Only a time after the end of the load counts: a backlog before it may yet clear.
 */
static double overdue(const Curve *curve, unsigned slot, double latency_us)
{
    double time_us = slot_end_us(curve->backlog, slot) + latency_us;
    if (time_us < 0 || time_us > (double)curve->backlog->late.max_us)
        return 0;
    return curve->late_from[histogram_bucket((uint64_t)time_us) + 1] - curve->due_from[slot + 1];
}

/* How many requests there are from the first slot that could hold one of those, to this one. */
static double suspects(const Curve *curve, unsigned slot, double latency_us)
{
    const Backlog *backlog = curve->backlog;
    double time_us = slot_end_us(backlog, slot) + latency_us;
    unsigned first = 0;
    while (first < slot &&
           slot_end_us(backlog, first) + (double)backlog->slots[first].slowest_us < time_us)
        first++;
    return curve->due_from[first] - curve->due_from[slot + 1];
}

/* If latency does not depend on time: the chance that the `slow` most extreme all lie among
 * `among`. */
static double chance_of(double slow, double among, double others)
{
    among = fmax(among, slow);
    return exp(lgamma(among + 1) - lgamma(among - slow + 1) - lgamma(others + among + 1) +
               lgamma(others + among - slow + 1));
}

static bool too_many_are_left(const Curve *curve, double threshold)
{
    SlotTree all = slot_tree_of(curve->backlog);
    for (size_t n = 2; n < COUNT_OF(all.nodes); n++) {
        double latency_us = MARGIN * (double)all.nodes[n].slowest_us;
        for (unsigned slot = 0; all.nodes[n].answered && slot < BACKLOG_SLOTS; slot++) {
            double count = overdue(curve, slot, latency_us);
            if (count > 0 && chance_of(count, suspects(curve, slot, latency_us),
                                       (double)all.nodes[n].answered) < threshold)
                return true;
            if (slot_end_us(curve->backlog, slot) == 0)
                break;
        }
    }
    return false;
}

/* A queue delays the quick requests too, long before they are as slow as the slowest ones were. */
static bool none_is_quick(const Curve *curve, const Histogram *latency, double threshold)
{
    unsigned first = curve->slot_count * 7 / 8;
    BacklogSlot last = {0};
    for (unsigned i = first; i < curve->slot_count; i++)
        backlog_slot_add(&last, curve->backlog->slots[i]);
    double quicker = (double)histogram_count_below(
        latency, histogram_bucket((uint64_t)((double)last.fastest_us / MARGIN)));
    return chance_of(quicker, curve->due_from[0] - curve->due_from[first], (double)last.answered) <
           threshold;
}

/*
 * The largest backlog from the end of the load on, beside the unsent requests. Those were due last,
 * so at the end of an earlier slot they were not yet part of it.
 */
static double most_behind(const Curve *curve, double unsent)
{
    double most = 0;
    for (unsigned slot = 0; slot < BACKLOG_SLOTS; slot++) {
        double count = overdue(curve, slot, (double)curve->backlog->fastest_us);
        most = fmax(most, slot_end_us(curve->backlog, slot) < 0 ? count - unsent : count);
    }
    return most;
}

static bool was_slow_for_last_quarter(const Curve *curve)
{
    const Backlog *backlog = curve->backlog;
    double steady_us = MARGIN * quiet_latency_us(backlog, backlog->answered / 16);
    for (unsigned i = curve->slot_count * 3 / 4; i < curve->slot_count; i++)
        if (backlog->slots[i].answered && (double)backlog->slots[i].slowest_us <= steady_us)
            return false;
    return true;
}

KeepUp keepup_test(const Result *result, const Entry *entry)
{
    const Backlog *backlog = entry ? &entry->backlog : &result->backlog;
    const Tally *tally = entry ? &entry->tally : &result->tally;
    const Counts *counts = &tally->counts;
    KeepUp keepup = {0};
    /* Only a server that was sent everything, and never stalled, gets the benefit of the doubt. */
    double unsent = (double)counts->outcomes[OUTCOME_UNSENT];
    if (backlog->late.total) {
        /* A run of under 23 requests could never reach CHANCE, and gets less benefit of the doubt.
         */
        double threshold = fmax(CHANCE, pow(4 / (double)result->scheduled, 4));
        Curve curve = curve_of(backlog);
        if (unsent > 0 || stall_measure(result).total_us > 0 ||
            too_many_are_left(&curve, threshold) ||
            none_is_quick(&curve, &tally->latency, threshold)) {
            keepup.behind = most_behind(&curve, unsent);
            keepup.is_growing = was_slow_for_last_quarter(&curve);
        }
        free(curve.late_from);
    }
    double due = (double)counts_total(counts), answered = (double)counts_responses(counts);
    keepup.ratio = due > 0 ? fmax(0, answered - keepup.behind) / due : NAN;
    keepup.ok_ratio = keepup.ratio * (double)counts->outcomes[OUTCOME_OK] / fmax(1, answered);
    return keepup;
}
