/*
 * Each slot of time after the spike is either normal or not, and the recovery is the cut that best
 * leaves the abnormal ones before it. So a later hiccup, or a few quick answers amid the backlog,
 * are outvoted by the slots around them.
 */
#include "analysis/recovery.h"

#include <math.h>

#include "analysis/verdict.h"

/* A mean latency up to this many times the earlier one, and this much more, is normal. */
#define SLOWER_FACTOR 1.5
enum { SLACK_US = 5000 };

/* If the run begins with its spike, this many slots are its first sixteenth. */
enum { OPENING_SLOTS = COURSE_SLOTS / 4 };

static double top_rate(const Result *stage)
{
    return fmax(stage->shape.rate_start, stage->shape.rate_end);
}

static CourseSlot sum_of(const Result *stage, unsigned slot_count)
{
    CourseSlot sum = {0};
    for (unsigned i = 0; i < slot_count; i++)
        course_slot_add(&sum, stage->stage.course.slots[i]);
    return sum;
}

static double mean_us(CourseSlot slot)
{
    return slot.ok ? (double)slot.ok_sum_us / (double)slot.ok : INFINITY;
}

static double error_share(CourseSlot slot)
{
    return (double)slot.not_ok / (double)(slot.ok + slot.not_ok);
}

/* The first of the stages in a row, up to this one, that have its top rate. */
static unsigned plateau_start(const Result *run, unsigned place)
{
    while (place && top_rate(run->stages[place - 1]) == top_rate(run->stages[place]))
        place--;
    return place;
}

static bool is_spike(const Result *run, unsigned place)
{
    unsigned first = plateau_start(run, place);
    double rate = top_rate(run->stages[place]);
    return place + 1 < run->stage_count && top_rate(run->stages[place + 1]) < rate &&
           (!first || top_rate(run->stages[first - 1]) < rate);
}

/* The requests of the quickest valid stage before the spike, or else of the spike's opening. */
static CourseSlot normal_before(const Result *run, unsigned place)
{
    unsigned first = plateau_start(run, place);
    CourseSlot normal = {0};
    for (unsigned i = 0; i < first; i++) {
        CourseSlot stage = sum_of(run->stages[i], COURSE_SLOTS);
        if (run->stages[i]->verdict.valid && mean_us(stage) < mean_us(normal))
            normal = stage;
    }
    for (unsigned i = 0; i <= place && !normal.ok; i++)
        for (unsigned count = OPENING_SLOTS; count <= COURSE_SLOTS && !normal.ok; count++)
            normal = sum_of(run->stages[i], count);
    return normal;
}

static double longest_normal_us(CourseSlot normal)
{
    return SLOWER_FACTOR * mean_us(normal) + SLACK_US;
}

static bool is_normal(CourseSlot slot, CourseSlot normal)
{
    return slot.ok && mean_us(slot) <= longest_normal_us(normal) &&
           error_share(slot) <= error_share(normal) + (1 - VERDICT_VALID_SHARE);
}

/* Whether a stage still belongs to what follows a spike. A load may resume after a pause. */
static bool is_aftermath(const Result *run, unsigned spike, unsigned place)
{
    if (place == run->stage_count)
        return false;
    double rate = top_rate(run->stages[place]), before = top_rate(run->stages[place - 1]);
    return rate < top_rate(run->stages[spike]) && (rate <= before || before == 0);
}

double recovery_measure_us(const Result *run, unsigned place)
{
    if (!is_spike(run, place))
        return NAN;
    const Result *spike = run->stages[place];
    CourseSlot normal = normal_before(run, place);
    int64_t from_ns = run->stages[place + 1]->stage.start_ns, cut_ns = from_ns, last_ns = from_ns;
    int votes = 0, most_votes = 0;
    for (unsigned next = place + 1; is_aftermath(run, place, next); next++) {
        const StageFacts *stage = &run->stages[next]->stage;
        for (unsigned i = 0; i < COURSE_SLOTS; i++) {
            CourseSlot slot = stage->course.slots[i];
            if (!slot.ok && !slot.not_ok)
                continue;
            last_ns = stage->start_ns + course_slot_end_ns(&stage->course, i);
            votes += is_normal(slot, normal) ? -1 : 1;
            if (votes > most_votes) {
                most_votes = votes;
                cut_ns = last_ns;
            }
        }
    }
    if (last_ns == from_ns || !normal.ok)
        return NAN;
    if (cut_ns == last_ns)
        return INFINITY;
    /* In a pause no request shows that the server is still at work on the spike's backlog. */
    const Histogram *late = &spike->backlog.late;
    double drained_us = late->total && !spike->verdict.valid
                            ? histogram_percentile_us(late, 99) - longest_normal_us(normal)
                            : 0;
    return fmax(drained_us, (double)(cut_ns - from_ns) / NS_PER_US);
}

double recovery_longest_us(const Result *result)
{
    double longest_us = result->stage.recovery_us;
    for (unsigned i = 0; i < result->stage_count; i++)
        longest_us = fmax(longest_us, result->stages[i]->stage.recovery_us);
    return longest_us;
}

void recovery_describe(Buffer *out, const Result *run)
{
    for (unsigned i = 0; i < run->stage_count; i++) {
        const StageFacts *stage = &run->stages[i]->stage;
        if (isinf(stage->recovery_us))
            buffer_printf(out, " The server did not recover after %s.", stage->name);
        else if (stage->recovery_us > 0)
            buffer_printf(out, " The server recovered %s after %s ended.",
                          units_time(stage->recovery_us).text, stage->name);
        else if (stage->recovery_us == 0)
            buffer_printf(out, " The server was back to normal as soon as %s ended.", stage->name);
    }
}
