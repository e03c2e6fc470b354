/*
 * Each slot of time after the spike is either normal or not, and the recovery is the cut that best
 * leaves the abnormal ones before it. So a later hiccup, or a few quick answers amid the backlog,
 * are outvoted by the slots around them.
 */
#include "analysis/recovery.h"

#include <math.h>
#include <stdlib.h>

#include "analysis/quiet.h"
#include "analysis/verdict.h"
#include "base/bounds.h"
#include "base/memory.h"

/* A mean latency up to this many times the earlier one, and this much more, is normal. */
#define SLOWER_FACTOR 1.5
enum { SLACK_US = 5000 };

/* If the run begins with its spike, this many slots are its first sixteenth. */
enum { OPENING_SLOTS = COURSE_SLOTS / 4 };

/* The slowest of this many requests in a row is hardly ever quicker than their true mean. */
enum { QUIET_REQUESTS = 100 };

static double top_rate(const Result *stage)
{
    return fmax(stage->shape.rate_start, stage->shape.rate_end);
}

static CourseSlot sum_of(const Result *stage, unsigned course, unsigned slot_count)
{
    const Courses *courses = &stage->stage.courses;
    CourseSlot sum = {0};
    for (unsigned i = 0; course < courses->count && i < slot_count; i++)
        course_slot_add(&sum, courses->items[course].slots[i]);
    return sum;
}

static double mean_us(CourseSlot slot)
{
    return slot.ok ? (double)slot.ok_sum_us / (double)slot.ok : INFINITY;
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

/* Of the quickest stage before the spike, or else of the spike's opening. INFINITY without any. */
static double mean_before_us(const Result *run, unsigned place, unsigned course)
{
    unsigned first = plateau_start(run, place);
    double least_us = INFINITY;
    for (unsigned i = 0; i < first; i++)
        least_us = fmin(least_us, mean_us(sum_of(run->stages[i], course, COURSE_SLOTS)));
    for (unsigned count = OPENING_SLOTS; count <= COURSE_SLOTS && isinf(least_us); count++)
        least_us = mean_us(sum_of(run->stages[first], course, count));
    return least_us;
}

/*
 * The longest mean latency that is normal. A stall before the spike must not make any backlog look
 * normal, so the run's quietest latency bounds the earlier mean.
 */
static double longest_normal_us(const Result *run, unsigned place, unsigned course)
{
    bool is_step = run->journeys.count && course < run->entry_count;
    const Backlog *backlog = is_step ? &run->entries[course].backlog : &run->backlog;
    double quiet_us =
        backlog->answered
            ? quiet_latency_us(backlog, max_u64(QUIET_REQUESTS, backlog->answered / 16))
            : INFINITY;
    return SLOWER_FACTOR * fmin(mean_before_us(run, place, course), quiet_us) + SLACK_US;
}

/* 1 against a slot that is not normal, -1 for one that is, and 0 for one without requests. */
static int vote(const Courses *courses, unsigned slot, const double *normal_us, unsigned count)
{
    CourseSlot sum = {0};
    double normal_sum_us = 0;
    for (unsigned i = 0; i < courses->count && i < count; i++) {
        CourseSlot part = courses->items[i].slots[slot];
        course_slot_add(&sum, part);
        normal_sum_us += part.ok ? (double)part.ok * normal_us[i] : 0;
    }
    double due = (double)(sum.ok + sum.not_ok);
    if (due == 0)
        return 0;
    bool is_normal =
        (double)sum.ok >= VERDICT_VALID_SHARE * due && (double)sum.ok_sum_us <= normal_sum_us;
    return is_normal ? -1 : 1;
}

/* Whether a stage still belongs to what follows a spike. A load may resume after a pause. */
static bool is_aftermath(const Result *run, unsigned spike, unsigned place)
{
    if (place == run->stage_count)
        return false;
    double rate = top_rate(run->stages[place]), before = top_rate(run->stages[place - 1]);
    return rate < top_rate(run->stages[spike]) && (rate <= before || before == 0);
}

/* In a pause no request shows that the server is still at work on the spike's backlog. */
static double drained_after_us(const Result *spike, const double *normal_us, unsigned count)
{
    double slowest_us = 0;
    for (unsigned i = 0; i < count; i++)
        slowest_us = fmax(slowest_us, isinf(normal_us[i]) ? 0 : normal_us[i]);
    const Histogram *late = &spike->backlog.late;
    return late->total && !spike->verdict.valid ? histogram_percentile_us(late, 99) - slowest_us
                                                : 0;
}

double recovery_measure_us(const Result *run, unsigned place)
{
    if (!is_spike(run, place))
        return NAN;
    unsigned count = run->stages[place]->stage.courses.count;
    double *normal_us = memory_new(count, sizeof *normal_us);
    for (unsigned i = 0; i < count; i++)
        normal_us[i] = longest_normal_us(run, place, i);

    int64_t from_ns = run->stages[place + 1]->stage.start_ns, cut_ns = from_ns, last_ns = from_ns;
    int votes = 0, most_votes = 0;
    for (unsigned next = place + 1; is_aftermath(run, place, next); next++) {
        const StageFacts *stage = &run->stages[next]->stage;
        for (unsigned slot = 0; slot < COURSE_SLOTS; slot++) {
            int against = vote(&stage->courses, slot, normal_us, count);
            if (against)
                last_ns = stage->start_ns + courses_slot_end_ns(&stage->courses, slot);
            votes += against;
            if (votes > most_votes) {
                most_votes = votes;
                cut_ns = last_ns;
            }
        }
    }
    double drained_us = drained_after_us(run->stages[place], normal_us, count);
    free(normal_us);
    if (last_ns == from_ns)
        return NAN;
    return cut_ns == last_ns ? INFINITY : fmax(drained_us, (double)(cut_ns - from_ns) / NS_PER_US);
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
