#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "analysis/search_step.h"
#include "base/bounds.h"
#include "base/text.h"
#include "cli/runner.h"
#include "cli/signals.h"
#include "net/clock.h"
#include "report/find.h"

enum {
    DEFAULT_START_RATE = 100,
    INTERVALS_IN_STEP = 8, /* each is a chance to end a lost step */
    MOST_CONNECTIONS = 16384,
    RESERVED_DESCRIPTORS = 256,
    PROBE_REQUESTS = 3,
};
#define DEFAULT_STEP_NS (5 * NS_PER_S)
#define LONGEST_REST_NS NS_PER_S
#define LONGEST_RECOVERY_NS (30 * NS_PER_S)

typedef struct {
    Runner *runner;
    Plan plan;
    bool quiet;
    Search search;
    FindReport report;
    bool failed; /* the server or the generator did */
} Finder;

static bool watch_interval(void *watch, const RunInterval *interval)
{
    return !step_is_lost(watch, &interval->stretch, interval->tally, interval->so_far);
}

static bool stop(Finder *finder, const char *because)
{
    finder->report.interrupted = signals_exit_code() != EXIT_DONE;
    finder->report.stopped_because = finder->report.interrupted ? "it was interrupted" : because;
    finder->failed = true;
    runner_mark_cut_short(finder->runner);
    return false;
}

/* False when the search cannot go on. */
static bool run_step(Finder *finder, SearchStep step)
{
    Plan plan = finder->plan;
    plan.rate_start = plan.rate_end = step.rate;
    plan.connections = step.connections;
    const Gates *gates = runner_gates(finder->runner);
    StepWatch watch = {.gates = gates, .rate = step.rate, .duration_ns = plan.duration_ns};
    Result *result = runner_run(finder->runner, &plan,
                                &(RunObserver){.self = &watch, .interval = watch_interval});
    if (!result)
        return stop(finder, "the generator could not run");

    FindReport *report = &finder->report;
    /* A step that a signal cut short says nothing of its rate. It is kept only if it is all there
     * is to show. */
    if (signals_exit_code() && report->step_count) {
        result_free(result);
        return stop(finder, NULL);
    }
    FindStep *made = &report->steps[report->step_count++];
    *made = (FindStep){.step = step, .result = result, .gates = gates_judge(gates, result)};
    if (signals_exit_code())
        return stop(finder, NULL);
    made->outcome = step_outcome(result, gates, &made->gates);
    made->counted = search_record(&finder->search, step, made->outcome);
    if (!finder->quiet) {
        char *line = find_step_line(made);
        fprintf(stderr, "step %u: %s\n", report->step_count, line);
        free(line);
    }
    if (runner_has_failed(finder->runner))
        return stop(finder, "the server or a script failed");
    if (!result->scheduled && report->step_count == 1)
        return stop(finder, "the server could not be reached");
    return true;
}

/* A signal ends the sleep. */
static void rest(int64_t time_ns)
{
    struct timespec time = clock_to_timespec(time_ns);
    if (!signals_exit_code())
        nanosleep(&time, NULL);
}

/* After a lost step a server may still be working off its backlog, which would fail the next. */
static bool await_recovery(Finder *finder)
{
    int64_t rest_ns = min_ns(finder->plan.duration_ns / 10, LONGEST_REST_NS);
    rest(rest_ns);
    const FindReport *report = &finder->report;
    SearchAnswer answer = search_answer(&finder->search);
    if (report->steps[report->step_count - 1].outcome.passed || isnan(answer.max_rate))
        return true;
    Plan probe = finder->plan;
    probe.closed = true;
    probe.poisson = false;
    probe.rate_start = probe.rate_end = 0;
    probe.duration_ns = probe.warmup_ns = probe.deadline_ns = 0;
    probe.connections = probe.depth = 1;
    probe.requests = PROBE_REQUESTS;
    for (int64_t until_ns = clock_now_ns() + LONGEST_RECOVERY_NS;; rest(LONGEST_REST_NS / 4)) {
        Result *result = runner_run(finder->runner, &probe, NULL);
        bool recovered =
            result && step_shows_recovery(result, report->steps[answer.max_step].result);
        result_free(result);
        if (!result || signals_exit_code() || runner_has_failed(finder->runner))
            return stop(finder, "the server or a script failed");
        if (recovered) {
            rest(rest_ns); /* the probe has used a little of any quota */
            return true;
        }
        if (clock_now_ns() > until_ns)
            return stop(finder, "the server had not recovered from a step after 30 s");
    }
}

static uint32_t most_connections(const Plan *plan)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    uint64_t room = max_u64(limit.rlim_max, RESERVED_DESCRIPTORS) - RESERVED_DESCRIPTORS;
    room = min_u64(min_u64(room, MOST_CONNECTIONS), PLAN_MAX_IN_FLIGHT / plan->depth);
    return (uint32_t)max_u64(room, plan->connections);
}

/* -R is where the search starts, and as A:B its range. */
static bool read_range(RunOptions *options, SearchSettings *settings, Error *error)
{
    RateOption rate = options->rate;
    if (rate.end < rate.start)
        return error_set(error, "--rate is the range to search, so its lower end comes first");
    bool is_range = rate.start < rate.end;
    settings->most_rate = is_range ? rate.end : PLAN_MAX_RATE;
    settings->start_rate =
        rate.start > 0 ? rate.start : fmin(DEFAULT_START_RATE, settings->most_rate);
    settings->least_rate = is_range && rate.start > 0 ? rate.start : fmin(1, settings->start_rate);
    options->rate = (RateOption){true, settings->start_rate, settings->start_rate};
    return true;
}

static bool prepare(Invocation *invocation, Finder *finder, Error *error)
{
    RunOptions *options = &invocation->run;
    Strings words = invocation->operands;
    if (!words.count || (words.count > 1 && !options->source.script_file))
        return error_set(error, "find needs one URL, as in 'tactus find --slo-p99 20ms URL'");
    if (options->format == FORMAT_WRK)
        return error_set(error, "--format: find prints text or json");
    options->source.script_arguments = (Strings){words.items + 1, words.count - 1};
    if (!options->duration_ns)
        options->duration_ns = DEFAULT_STEP_NS;
    options->interval_ns = max_ns(options->duration_ns / INTERVALS_IN_STEP, PLAN_MIN_INTERVAL_NS);
    finder->quiet = options->quiet;
    options->quiet = true;
    finder->report.pool_is_fixed = invocation_given(invocation, "connections");
    return read_range(options, &finder->search.settings, error);
}

static void search(Finder *finder)
{
    const Plan *plan = &finder->plan;
    SearchSettings *settings = &finder->search.settings;
    settings->depth = plan->depth;
    settings->least_connections = plan->connections;
    settings->most_connections =
        finder->report.pool_is_fixed ? plan->connections : most_connections(plan);
    for (SearchStep step; search_next(&finder->search, &step);)
        if ((finder->report.step_count && !await_recovery(finder)) || !run_step(finder, step))
            break;
    finder->report.answer = search_answer(&finder->search);
}

static ExitCode deliver(const Finder *finder, const RunOptions *options)
{
    const FindReport *report = &finder->report;
    Buffer page = {0}, text = {0};
    bool written = true;
    if (options->html_path) {
        find_html(&page, report);
        written = runner_write(finder->runner, options->html_path, buffer_span(&page)) == EXIT_DONE;
    }
    if (options->format == FORMAT_JSON)
        find_json(&text, report);
    else
        find_text(&text, report, command_wants_colour(options->output));
    written &= runner_write(finder->runner, options->output, buffer_span(&text)) == EXIT_DONE;
    buffer_free(&page);
    buffer_free(&text);

    uint64_t responses = 0;
    for (unsigned i = 0; i < report->step_count; i++)
        responses += counts_responses(&report->steps[i].result->tally.counts);
    if (!written || finder->failed || !responses)
        return EXIT_CANNOT_RUN;
    return isnan(report->answer.max_rate) ? EXIT_GATE_FAILED : EXIT_DONE;
}

static ExitCode run(Invocation *invocation)
{
    Finder *finder = memory_new(1, sizeof *finder);
    Error error;
    ExitCode code = EXIT_CANNOT_RUN;
    if (prepare(invocation, finder, &error))
        finder->runner = runner_open(invocation, invocation->operands.items[0], &code);
    else
        code = command_fail(EXIT_BAD_INPUT, &error);
    if (finder->runner) {
        finder->plan = *runner_plan(finder->runner);
        search(finder);
        code = finder->report.step_count ? deliver(finder, &invocation->run) : EXIT_CANNOT_RUN;
    }
    runner_close(finder->runner);
    for (unsigned i = 0; i < finder->report.step_count; i++) {
        result_free(finder->report.steps[i].result);
        gate_report_free(&finder->report.steps[i].gates);
    }
    free(finder);
    return signals_exit_code() ? signals_exit_code() : code;
}

const Command COMMAND_FIND = {
    .name = "find",
    .rank = 50,
    .usage = "--slo-p99 T [options] URL",
    .summary = "Find the highest rate that holds and meets the gates",
    .description =
        "Doubles the rate until a step fails, bisects to within 3% and confirms both ends. -d is a "
        "step's length, 5s unless given; a step that is clearly lost ends early, and the server "
        "gets time to recover. -R is the first rate, 100 unless given, and -R A:B keeps the search "
        "between A and B. Without -c the pool grows as the rate needs. Exits with 3 if no rate "
        "passes.",
    .examples =
        {
            {"tactus find --slo-p99 20ms http://localhost:8080/",
             "The most it serves within 20 ms"},
            {"tactus find --slo-p99 20ms -R 1k:50k -d 30s --html find.html http://localhost:8080/",
             "Longer steps within a range, and a chart of latency against load"},
        },
    .groups = {RUN_OPTION_GROUPS},
    .without = "closed requests latency uncorrected hdr tui interval refresh timeseries "
               "timeseries-histogram",
    .run = run,
};
