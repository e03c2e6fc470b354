#include "run/finder.h"

#include <stdlib.h>

#include "analysis/search_step.h"
#include "base/bounds.h"
#include "base/memory.h"

enum { PROBE_REQUESTS = 3 };

/* Near its limit a queue takes long to show where it is going, so confirming steps are longer. */
enum { CONFIRMING_FACTOR = 4 };

/* A journey or a stream that lasts over this share of a step makes the steps longer. */
#define LONG_LIFE_SHARE 0.05

#define LONGEST_REST_NS NS_PER_S
#define LONGEST_RECOVERY_NS (30 * NS_PER_S)

typedef struct {
    const FinderSpec *spec;
    FindReport *report;
    Search search;
    Plan step;       /* but for its rate */
    bool lives_long; /* the load is journeys or streams, and `step` has been fitted to them */
} Finder;

static bool is_interrupted(const Finder *finder)
{
    return finder->spec->platform->is_interrupted(finder->spec->platform);
}

static int64_t now_ns(const Finder *finder)
{
    return finder->spec->platform->now_ns(finder->spec->platform);
}

static bool stop(Finder *finder, const char *because)
{
    finder->report->interrupted = is_interrupted(finder);
    finder->report->stopped_because = finder->report->interrupted ? "it was interrupted" : because;
    return false;
}

static bool watch_interval(void *watch, const RunInterval *interval)
{
    return !step_is_lost(watch, &interval->stretch, interval->tally, interval->so_far);
}

static Plan probe_plan(const Plan *step, uint32_t connections, int64_t duration_ns)
{
    Plan probe = *step;
    probe.closed = true;
    probe.poisson = probe.pool_grows = probe.deadline_abort = false;
    probe.rate_start = probe.rate_end = 0;
    probe.warmup_ns = probe.deadline_ns = 0;
    probe.duration_ns = duration_ns;
    probe.connections = connections;
    probe.users = source_traits(step->source)->has_users ? connections : 0;
    probe.depth = 1;
    probe.requests = PROBE_REQUESTS;
    return probe;
}

/*
 * A server bears the whole load only once the first journeys or streams have come to their end, so
 * a shorter step would pass too high a rate. This times a few, side by side, and gives each step a
 * warm-up of that length and a window of at least twice that. False if the steps stay as they are.
 */
static bool fit_steps_to_life(Finder *finder, bool has_journeys)
{
    Plan *step = &finder->step;
    Plan probe = probe_plan(step, PROBE_REQUESTS, has_journeys ? 0 : step->duration_ns);
    Result *result = finder->spec->run(finder->spec->self, &probe, NULL);
    int64_t life_ns = 0;
    if (result && has_journeys && result->journeys.tally.ends[JOURNEY_COMPLETED])
        life_ns = result->duration_ns;
    else if (result && result->tally.ok_latency.total)
        life_ns = (int64_t)result->tally.ok_latency.max_us * NS_PER_US;
    result_free(result);
    if ((double)life_ns <= LONG_LIFE_SHARE * (double)step->duration_ns)
        return false;
    life_ns = min_ns(life_ns, PLAN_MAX_TIME_NS / 4);
    step->warmup_ns = max_ns(step->warmup_ns, life_ns);
    step->duration_ns =
        min_ns(max_ns(step->duration_ns, 2 * life_ns), PLAN_MAX_TIME_NS - step->warmup_ns);
    step->interval_ns = max_ns(step->interval_ns, step->duration_ns / FINDER_INTERVALS_IN_STEP);
    return true;
}

/* False when the search cannot go on. */
static bool run_step(Finder *finder, double rate)
{
    const FinderSpec *spec = finder->spec;
    FindReport *report = finder->report;
    Plan plan = finder->step;
    plan.rate_start = plan.rate_end = rate;
    if (search_has_tried(&finder->search, rate))
        plan.duration_ns =
            min_ns(CONFIRMING_FACTOR * plan.duration_ns, PLAN_MAX_TIME_NS - plan.warmup_ns);
    StepWatch watch = {.gates = spec->gates,
                       .rate = rate,
                       .duration_ns = plan.duration_ns,
                       .counts_journeys = source_traits(plan.source)->journey_count};
    Result *result =
        spec->run(spec->self, &plan, &(RunObserver){.self = &watch, .interval = watch_interval});
    if (!result)
        return stop(finder, "the generator could not run");

    /* Only a response shows that the load is streams, so the first step may have to be redone. */
    if (!finder->lives_long && result->tally.stream.streams && !is_interrupted(finder)) {
        finder->lives_long = true;
        if (fit_steps_to_life(finder, false)) {
            result_free(result);
            return run_step(finder, rate);
        }
    }

    /* A step that a signal cut short says nothing of its rate. It is kept if it is all there is. */
    if (is_interrupted(finder) && report->step_count) {
        result_free(result);
        return stop(finder, NULL);
    }
    FindStep *step = &report->steps[report->step_count++];
    *step = (FindStep){.rate = rate, .result = result, .gates = gates_judge(spec->gates, result)};
    if (is_interrupted(finder))
        return stop(finder, NULL);
    if (spec->has_failed(spec->self))
        return stop(finder, "the server or a script failed");
    step->outcome = step_outcome(result, spec->gates, &step->gates);
    step->counted = true;
    search_record(&finder->search, rate, step->outcome);
    if (spec->step_ended)
        spec->step_ended(spec->self, report);
    return result->scheduled || report->step_count > 1 ||
           stop(finder, "the server could not be reached");
}

static void rest(const Finder *finder, int64_t time_ns)
{
    int64_t until_ns = now_ns(finder) + time_ns;
    while (now_ns(finder) < until_ns && !is_interrupted(finder))
        finder->spec->platform->await(finder->spec->platform, until_ns);
}

static const Result *last_passed(const FindReport *report)
{
    for (unsigned i = report->step_count; i-- > 0;)
        if (report->steps[i].outcome.passed)
            return report->steps[i].result;
    return NULL;
}

/* After a lost step a server may still be working off its backlog, which would fail the next. */
static bool await_recovery(Finder *finder)
{
    const FinderSpec *spec = finder->spec;
    const FindReport *report = finder->report;
    int64_t rest_ns = min_ns(spec->plan->duration_ns / 10, LONGEST_REST_NS);
    rest(finder, rest_ns);
    if (report->steps[report->step_count - 1].outcome.passed)
        return true;
    const Result *passed = last_passed(report);
    Plan probe = probe_plan(spec->plan, 1, finder->lives_long ? LONGEST_REST_NS : 0);
    for (int64_t until_ns = now_ns(finder) + LONGEST_RECOVERY_NS;;
         rest(finder, LONGEST_REST_NS / 4)) {
        /* Before any rate has passed there is nothing to compare with, but the probe still waits
         * its turn behind the backlog. */
        Result *result = spec->run(spec->self, &probe, NULL);
        bool recovered = result && (!passed || step_shows_recovery(result, passed));
        result_free(result);
        if (!result || is_interrupted(finder) || spec->has_failed(spec->self))
            return stop(finder, "the server or a script failed");
        if (recovered) {
            rest(finder, rest_ns); /* the probe has used a little of any quota */
            return true;
        }
        if (now_ns(finder) > until_ns)
            return stop(finder, "the server had not recovered from a step after 30 s");
    }
}

void finder_search(const FinderSpec *spec, FindReport *report)
{
    Finder *finder = memory_new(1, sizeof *finder);
    *finder = (Finder){
        .spec = spec, .report = report, .search.settings = spec->settings, .step = *spec->plan};
    const SourceTraits *traits = source_traits(spec->plan->source);
    finder->lives_long = traits->journey_count || traits->is_llm;
    if (finder->lives_long)
        fit_steps_to_life(finder, traits->journey_count);
    report->pool_is_fixed = !spec->plan->pool_grows;
    for (double rate; search_next(&finder->search, &rate);)
        if ((report->step_count && !await_recovery(finder)) || !run_step(finder, rate))
            break;
    report->answer = search_answer(&finder->search);
    free(finder);
}

void finder_free_report(FindReport *report)
{
    for (unsigned i = 0; i < report->step_count; i++) {
        result_free(report->steps[i].result);
        gate_report_free(&report->steps[i].gates);
    }
}
