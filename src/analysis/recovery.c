/*
 * Each request that falls due after the spike has an excess: how much slower it was than what still
 * counts as normal, on a logarithmic scale. That is below 0 for a normal request, and large for one
 * that was not ok. The recovery is the moment at which the running sum of the excess is highest.
 *
 * So every stretch that ends at that moment is abnormal on average, and every stretch that begins
 * there is normal. A later hiccup is outweighed by the calm before it, and a relapse is not. A
 * slower or failed request only ever adds to the sum, so it can only make the moment later.
 */
#include "analysis/recovery.h"

#include <math.h>
#include <stdlib.h>

#include "analysis/keepup.h"
#include "analysis/verdict.h"
#include "base/memory.h"

/* A latency up to this many times the usual one is normal, each with COURSE_BASE_US added. */
#define SLOWER_FACTOR 1.5

/* Of a request that was not ok. It takes about 20 normal ones to make up for it. */
#define FAILURE_EXCESS 10.0

/* Fewer requests in a row say little of how quick a server is. */
enum { STRETCH_REQUESTS = 100 };

/* Fewer than this after the recovery may have been normal by luck. */
enum { PROOF_REQUESTS = 20 };

static double top_rate(const Result *stage)
{
    return fmax(stage->shape.rate_start, stage->shape.rate_end);
}

static Stages load_of(const Result *run)
{
    Stages load = {.count = run->stage_count};
    for (unsigned i = 0; i < load.count; i++) {
        const Result *stage = run->stages[i];
        load.items[i] = (Stage){stage->duration_ns, stage->shape.rate_start, stage->shape.rate_end};
    }
    return load;
}

/* Whether a stage still belongs to what follows a spike. A load may resume after a pause. */
static bool is_aftermath(const Result *run, unsigned spike, unsigned place)
{
    if (place == run->stage_count)
        return false;
    double rate = top_rate(run->stages[place]), before = top_rate(run->stages[place - 1]);
    return rate < top_rate(run->stages[spike]) && (rate <= before || before == 0);
}

/*
 * The mean slowness in the quickest stretch of a course; INFINITY if nothing was ok. The quickest
 * of many is partly luck, so each is first raised by about three standard errors.
 */
static double quickest_stretch(const Course *course)
{
    double least = INFINITY;
    for (unsigned first = 0; first < COURSE_SLOTS; first++) {
        CourseSlot sum = {0};
        for (unsigned last = first; last < COURSE_SLOTS; last++) {
            course_slot_add(&sum, course->slots[last]);
            double ok = (double)sum.ok;
            if (sum.ok >= STRETCH_REQUESTS || (sum.ok && !first && last == COURSE_SLOTS - 1))
                least = fmin(least, course_slot_slowness(sum) / ok + 3 / sqrt(ok));
        }
    }
    return least;
}

/* A spike, and the stages that follow it. */
typedef struct {
    const Result *run;
    unsigned first, place; /* its stages, which share their top rate */
    unsigned end;          /* the aftermath is the stages from there to before this */
    unsigned course_count;
    double *normal; /* for each course, the most slowness that is */
} Spike;

/*
 * The usual slowness is that of the quickest stretch, so that a stall before the spike does not
 * make a backlog look normal. Stages with less load than both of the spike's neighbours are left
 * out, since a server may be quicker there without having changed.
 */
static double normal_slowness(const Spike *spike, unsigned course)
{
    Result *const *stages = spike->run->stages;
    unsigned first = spike->first;
    double least_rate = stages[spike->place + 1]->target_rate, usual = INFINITY;
    if (first)
        least_rate = fmin(least_rate, stages[first - 1]->target_rate);
    for (unsigned i = 0; i < spike->end; i++) {
        const Courses *courses = &stages[i]->stage.courses;
        if (stages[i]->target_rate >= least_rate && course < courses->count)
            usual = fmin(usual, quickest_stretch(&courses->items[course]));
    }
    return usual + log(SLOWER_FACTOR);
}

/* The requests of one slot of time. */
typedef struct {
    int64_t end_ns; /* from the spike's end */
    double due, not_ok, excess;
} Moment;

/* In order, and without the empty ones. */
typedef struct {
    Moment *items;
    unsigned count;
    double due;
} Moments;

/* A step that is not ok fails a whole journey, so the steps that pass must not dilute it. */
static double steps_each(const Result *run)
{
    double journeys = (double)run->journeys.scheduled;
    return journeys > 0 ? fmax(1, (double)run->scheduled / journeys) : 1;
}

static Moment moment_of(const Spike *spike, const StageFacts *stage, unsigned slot)
{
    Moment moment = {.end_ns = stage->start_ns + courses_slot_end_ns(&stage->courses, slot) -
                               spike->run->stages[spike->place + 1]->stage.start_ns};
    for (unsigned i = 0; i < stage->courses.count && i < spike->course_count; i++) {
        CourseSlot part = stage->courses.items[i].slots[slot];
        double ok = (double)part.ok, not_ok = (double)part.not_ok;
        moment.due += ok + not_ok;
        moment.not_ok += not_ok;
        moment.excess += FAILURE_EXCESS * not_ok * steps_each(spike->run);
        /* Were a slow answer worse than a failure, a server could gain by failing. */
        if (part.ok && isfinite(spike->normal[i]))
            moment.excess +=
                fmin(FAILURE_EXCESS * ok, course_slot_slowness(part) - ok * spike->normal[i]);
    }
    return moment;
}

/* Of the stages from `first` to before `end`. Free its items. */
static Moments moments_of(const Spike *spike, unsigned first, unsigned end)
{
    Moments all = {.items = memory_new((size_t)(end - first) * COURSE_SLOTS, sizeof(Moment))};
    for (unsigned i = first; i < end; i++) {
        for (unsigned slot = 0; slot < COURSE_SLOTS; slot++) {
            Moment moment = moment_of(spike, &spike->run->stages[i]->stage, slot);
            all.due += moment.due;
            if (moment.due > 0)
                all.items[all.count++] = moment;
        }
    }
    return all;
}

/* Adds up the last sixteenth of the requests, or one stretch if that is more. Gives its start. */
static unsigned sum_tail(const Moments *all, Moment *tail)
{
    unsigned first = all->count;
    *tail = (Moment){0};
    while (first && tail->due < fmax(STRETCH_REQUESTS, all->due / 16)) {
        const Moment *moment = &all->items[--first];
        tail->due += moment->due;
        tail->not_ok += moment->not_ok;
        tail->excess += moment->excess;
    }
    return first;
}

static double normal_after_us(const Moments *all)
{
    /* No length of calm outweighs an abnormal end, so the sum then starts there. */
    Moment tail;
    unsigned tail_first = sum_tail(all, &tail);
    double sum = 0, most = 0, cut_us = 0, due_since = 0;
    for (unsigned i = tail.excess > 0 ? tail_first : 0; i < all->count; i++) {
        sum += all->items[i].excess;
        due_since += all->items[i].due;
        if (sum > most) {
            most = sum;
            cut_us = (double)all->items[i].end_ns / NS_PER_US;
            due_since = 0;
        }
    }
    return due_since < fmin(PROOF_REQUESTS, all->due / 2) ? INFINITY : cut_us;
}

/*
 * In a pause only the spike's own last requests show when the server was done with it. If they
 * failed, or outlasted the pause, nothing does, and this is INFINITY.
 */
static double drained_after_us(const Spike *spike, double pause_us)
{
    Moments own = moments_of(spike, spike->place, spike->place + 1);
    Moment tail;
    sum_tail(&own, &tail);
    free(own.items);
    if (tail.not_ok > (1 - VERDICT_VALID_SHARE) * tail.due)
        return INFINITY;
    const Result *stage = spike->run->stages[spike->place];
    if (keepup_test(stage, NULL).behind == 0)
        return 0;
    double slowest = 0;
    for (unsigned i = 0; i < spike->course_count; i++)
        slowest = fmax(slowest, isinf(spike->normal[i]) ? 0 : spike->normal[i]);
    double drained_us =
        histogram_percentile_us(&stage->backlog.late, 99) - COURSE_BASE_US * expm1(slowest);
    return drained_us > pause_us ? INFINITY : fmax(0, drained_us);
}

double recovery_measure_us(const Result *run, unsigned place)
{
    Stages load = load_of(run);
    if (!stages_is_spike(load.items, load.count, place))
        return NAN;
    Spike spike = {.run = run,
                   .first = stages_plateau_start(load.items, place),
                   .place = place,
                   .end = place + 1,
                   .course_count = run->stages[place]->stage.courses.count};
    double pause_us = 0;
    for (bool is_paused = true; is_aftermath(run, place, spike.end); spike.end++) {
        is_paused &= top_rate(run->stages[spike.end]) == 0;
        pause_us += is_paused ? (double)run->stages[spike.end]->duration_ns / NS_PER_US : 0;
    }
    spike.normal = memory_new(spike.course_count, sizeof *spike.normal);
    for (unsigned i = 0; i < spike.course_count; i++)
        spike.normal[i] = normal_slowness(&spike, i);

    Moments after = moments_of(&spike, place + 1, spike.end);
    double recovery_us = after.count ? normal_after_us(&after) : NAN;
    if (pause_us > 0) {
        double drained_us = drained_after_us(&spike, pause_us);
        bool resumes =
            after.count && (double)after.items[after.count - 1].end_ns / NS_PER_US > pause_us;
        recovery_us = fmax(recovery_us, resumes ? fmin(drained_us, pause_us) : drained_us);
    }
    free(after.items);
    free(spike.normal);
    return recovery_us;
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
