#include <ctype.h>
#include <math.h>
#include <stdlib.h>

#include "analysis/ramp.h"
#include "base/memory.h"
#include "report/html/chart.h"
#include "report/html/parts.h"
#include "report/live/progress.h"
#include "report/stream_facts.h"

/* What each row of a subject's timeline says, worked out once. */
typedef struct {
    Summary rows[TIMELINE_MAX_ROWS];
    IdleCounts idle[TIMELINE_MAX_ROWS]; /* from the start to the end of each */
} History;

/* A subject alone gets a colour for each line; several get one each, and dashes tell lines apart.
 */
static ChartSeries *add_series(const HtmlPage *page, Chart *chart, unsigned subject,
                               unsigned colour_alone, const char *name)
{
    if (page->count == 1)
        return chart_series(chart, colour_alone, NULL, name);
    bool second = chart->count && chart->series[chart->count - 1].colour == subject;
    ChartSeries *series = chart_series(chart, subject, page->subjects[subject].label, name);
    series->dashed = second;
    return series;
}

/* Up to the last percentile that the samples can tell, where the value is their maximum. */
static void add_spectrum(ChartSeries *series, const Histogram *histogram)
{
    static const double STEPS[] = {1, 1.1, 1.25, 1.6, 2, 2.5, 3.2, 4, 5, 6.25, 8};
    double total = (double)histogram->total;
    for (unsigned step = 0; histogram->total; step++) {
        unsigned decade = step / COUNT_OF(STEPS);
        double one_in = fmin(total, STEPS[step % COUNT_OF(STEPS)] * pow(10, decade));
        double percent = one_in < total ? 100 - 100 / one_in : 100;
        double value_us = step || total == 1 ? histogram_percentile_us(histogram, percent)
                                             : (double)histogram->min_us;
        chart_point(series, (ChartPoint){.x = one_in, .y = value_us});
        if (one_in == total)
            break;
    }
}

static void spectrum_chart(const HtmlPage *page)
{
    Chart chart = {.title = "Latency by percentile",
                   .note = "Both scales are logarithmic. A line ends at its slowest request.",
                   .across = AXIS_PERCENTILE,
                   .up = AXIS_LATENCY,
                   .across_name = "percentile"};
    for (unsigned i = 0; i < page->count; i++) {
        const Tally *tally = &page->subjects[i].result->tally;
        add_spectrum(add_series(page, &chart, i, 0, page->count == 1 ? "all requests" : NULL),
                     &tally->latency);
        if (tally->ok_latency.total && tally->ok_latency.total < tally->latency.total)
            add_spectrum(add_series(page, &chart, i, 2, "ok responses"), &tally->ok_latency);
        const Histogram *journeys = &page->subjects[i].result->journeys.tally.completed;
        if (page->count == 1 && journeys->total)
            add_spectrum(add_series(page, &chart, i, 1, "completed journeys"), journeys);
    }
    chart_finish(&chart, page->out);
}

static void stream_charts(const HtmlPage *page)
{
    static const char *const TITLES[METRIC_COUNT] = {
        [METRIC_FIRST_EVENT] = "Time to the first event",
        [METRIC_GAP] = "Gaps between events",
        [METRIC_TTFT] = "Time to first token (TTFT)",
        [METRIC_ITL] = "Inter-token latency (ITL)",
        [METRIC_TPOT] = "Time per output token (TPOT)"};
    for (Metric metric = 0; metric < METRIC_COUNT; metric++) {
        Chart chart = {.title = TITLES[metric],
                       .note = "Both scales are logarithmic. Under 1 us is drawn as 1 us.",
                       .across = AXIS_PERCENTILE,
                       .up = AXIS_LATENCY,
                       .across_name = "percentile"};
        for (unsigned i = 0; i < page->count; i++) {
            const Tally *tally = &page->subjects[i].result->tally;
            if (stream_metric_is_shown(tally, metric))
                add_spectrum(add_series(page, &chart, i, 0,
                                        page->count == 1 ? METRIC_ROWS[metric].label : NULL),
                             &tally->metrics[metric]);
        }
        chart_finish(&chart, page->out);
    }
}

static void parts_chart(const HtmlPage *page, const HtmlSubject *subject)
{
    char *note = memory_printf("%s%sService is the server's time, queue the wait for a connection, "
                               "lag the generator's. Under 1 us is drawn as 1 us.",
                               page->count > 1 ? subject->label : "", page->count > 1 ? ". " : "");
    Chart chart = {.title = "The three parts of latency",
                   .note = note,
                   .across = AXIS_PERCENTILE,
                   .up = AXIS_LATENCY,
                   .across_name = "percentile of each part"};
    add_spectrum(chart_series(&chart, 0, NULL, "service"), &subject->result->tally.service);
    add_spectrum(chart_series(&chart, 1, NULL, "queue"), &subject->result->tally.queue);
    add_spectrum(chart_series(&chart, 3, NULL, "lag"), &subject->result->tally.lag);
    chart_finish(&chart, page->out);
    free(note);
}

typedef enum {
    OK_RATE,
    OFFERED_RATE,
    ALL_RATE,
    ERROR_SHARE,
    P50,
    P99,
    MAX,
    SERVER_CPU,
    SERVER_MIB
} Measure;

static double measure_row(Measure measure, const Stretch *stretch, const Summary *latency)
{
    Counts sent = stretch->counts;
    sent.outcomes[OUTCOME_UNSENT] = 0;
    return (double[]){
        [OK_RATE] = stretch_rate(stretch, stretch->arrived_ok),
        [OFFERED_RATE] = stretch_rate(stretch, stretch->due),
        [ALL_RATE] = stretch_rate(stretch, stretch->arrived),
        [ERROR_SHARE] = counts_error_rate(&sent),
        /* Requests never sent are booked at their age, which would pull a backlog's median down. */
        [P50] = stretch->counts.outcomes[OUTCOME_UNSENT] ? NAN : latency->p50,
        [P99] = latency->p99,
        [MAX] = latency->max,
        [SERVER_CPU] = server_use_cores(stretch->server),
        [SERVER_MIB] = server_use_memory_bytes(stretch->server) / (1 << 20),
    }[measure];
}

static double middle_s(const Stretch *stretch)
{
    return ((double)stretch->start_ns + (double)stretch->end_ns) / 2e9;
}

/* A point for each row: at its middle, or at the rate that it offered if that is the axis. */
static void add_rows(Chart *chart, ChartSeries *series, const Timeline *timeline,
                     const History *history, Measure measure)
{
    for (unsigned i = 0; i < timeline->count; i++) {
        const Stretch *stretch = &timeline->rows[i].stretch;
        bool needs_rate = chart->across == AXIS_COUNT || chart->up == AXIS_COUNT;
        if (needs_rate && progress_is_sliver(stretch, &timeline->rows[0].stretch))
            continue;
        double x = stretch_rate(stretch, stretch->due);
        if (chart->across == AXIS_CLOCK) {
            x = middle_s(stretch);
            chart->clock_end_s = fmax(chart->clock_end_s, (double)stretch->end_ns / 1e9);
        }
        chart_point(series,
                    (ChartPoint){.x = x, .y = measure_row(measure, stretch, &history->rows[i])});
    }
}

/* How many of the requests that were never sent fell due before this time. */
static uint64_t unsent_before(const Result *result, int64_t time_ns)
{
    if (time_ns >= result->timeline.rows[result->timeline.count - 1].stretch.end_ns)
        return result->tally.counts.outcomes[OUTCOME_UNSENT];
    return histogram_count_below(&result->unsent_due,
                                 histogram_bucket((uint64_t)(time_ns / NS_PER_US)));
}

static void add_unsent(ChartSeries *series, const Result *result)
{
    for (unsigned i = 0; i < result->timeline.count; i++) {
        const Stretch *stretch = &result->timeline.rows[i].stretch;
        double unsent = (double)unsent_before(result, stretch->end_ns) -
                        (double)unsent_before(result, stretch->start_ns);
        double share = unsent > 0 ? unsent / fmax(unsent, (double)stretch->due) : 0;
        chart_point(series, (ChartPoint){.x = middle_s(stretch), .y = share});
    }
}

static Chart time_chart(const char *title, const char *note, AxisKind up)
{
    return (Chart){
        .title = title, .note = note, .across = AXIS_CLOCK, .up = up, .across_name = "time"};
}

static void time_charts(const HtmlPage *page, const History *histories)
{
    Chart rate = time_chart("Rate over time", "Requests a second.", AXIS_COUNT);
    Chart latency = time_chart(
        "Latency over time", "On a logarithmic scale, counted when a request ended.", AXIS_LATENCY);
    Chart errors = time_chart("Errors over time",
                              "Requests that were not ok count when they ended, and those that "
                              "were never sent when they were due.",
                              AXIS_SHARE);
    for (unsigned i = 0; i < page->count; i++) {
        const Result *result = page->subjects[i].result;
        const Timeline *timeline = &result->timeline;
        const History *history = &histories[i];
        add_rows(&rate, add_series(page, &rate, i, 0, "ok responses"), timeline, history, OK_RATE);
        if (page->count == 1 && result->tally.counts.outcomes[OUTCOME_BAD_RESPONSE])
            add_rows(&rate, add_series(page, &rate, i, 1, "all responses"), timeline, history,
                     ALL_RATE);
        if (!result->shape.closed) {
            ChartSeries *offered = add_series(page, &rate, i, CHART_GREY, "offered");
            offered->dashed = true;
            add_rows(&rate, offered, timeline, history, OFFERED_RATE);
        }
        add_rows(&latency, add_series(page, &latency, i, 3, "p99"), timeline, history, P99);
        add_rows(&latency, add_series(page, &latency, i, 0, "p50"), timeline, history, P50);
        if (page->count == 1)
            add_rows(&latency, add_series(page, &latency, i, CHART_GREY, "max"), timeline, history,
                     MAX);
        add_rows(&errors, add_series(page, &errors, i, 4, page->count == 1 ? "not ok" : NULL),
                 timeline, history, ERROR_SHARE);
        if (result->tally.counts.outcomes[OUTCOME_UNSENT])
            add_unsent(add_series(page, &errors, i, 1, "never sent"), result);
    }
    const Result *only = page->count == 1 ? page->subjects->result : NULL;
    for (unsigned i = 1; only && only->stage_count <= CHART_MAX_MARKS && i < only->stage_count; i++)
        chart_mark(&latency, CHART_GREY, (double)only->stages[i]->stage.start_ns / 1e9);
    if (latency.mark_count)
        latency.note = "On a logarithmic scale, counted when a request ended. An upright line is "
                       "the start of a stage.";
    chart_finish(&rate, page->out);
    chart_finish(&latency, page->out);
    chart_finish(&errors, page->out);
}

static void server_charts(const HtmlPage *page, const History *histories)
{
    Chart cpu = time_chart("The server's CPU over time", "100% is one core.", AXIS_SHARE);
    Chart memory = time_chart("The server's memory over time", "In MiB.", AXIS_COUNT);
    for (unsigned i = 0; i < page->count; i++) {
        const Timeline *timeline = &page->subjects[i].result->timeline;
        add_rows(&cpu, add_series(page, &cpu, i, 1, "CPU"), timeline, &histories[i], SERVER_CPU);
        add_rows(&memory, add_series(page, &memory, i, 2, "memory"), timeline, &histories[i],
                 SERVER_MIB);
    }
    chart_finish(&cpu, page->out);
    chart_finish(&memory, page->out);
}

double html_step_rate(const HtmlRun *step)
{
    return step->result->shape.rate_start;
}

static int by_rate(const void *left, const void *right)
{
    const ChartPoint *a = left, *b = right;
    return a->x != b->x ? (a->x > b->x) - (a->x < b->x) : (a->y > b->y) - (a->y < b->y);
}

static const char STEPS_NOTE[] =
    "A ring is a step that failed. An upright line is the highest rate that held.";

static void add_steps(ChartSeries *series, const HtmlSubject *search, Metric metric, double percent)
{
    series->dotted = true;
    for (const HtmlRun *step = search->runs; step < search->runs + search->run_count; step++) {
        double value_us = histogram_percentile_us(&step->result->tally.metrics[metric], percent);
        if (!isnan(value_us))
            chart_point(series, (ChartPoint){html_step_rate(step), value_us, !step->passed});
    }
    if (series->count)
        qsort(series->points, series->count, sizeof *series->points, by_rate);
}

static void load_chart(const HtmlPage *page, const History *histories)
{
    Chart chart = {.title = "Latency against load",
                   .note = "Latency is on a logarithmic scale.",
                   .across = AXIS_COUNT,
                   .up = AXIS_LATENCY,
                   .across_name = "requests offered a second"};
    bool has_steps = false;
    for (unsigned i = 0; i < page->count; i++) {
        const HtmlSubject *subject = &page->subjects[i];
        const Result *result = subject->result;
        if (!subject->is_search && result->shape.rate_start == result->shape.rate_end)
            continue;
        ChartSeries *p99 = add_series(page, &chart, i, 3, "p99");
        ChartSeries *p50 = add_series(page, &chart, i, 0, "p50");
        if (subject->is_search) {
            has_steps = true;
            add_steps(p99, subject, METRIC_LATENCY, 99);
            add_steps(p50, subject, METRIC_LATENCY, 50);
        } else {
            add_rows(&chart, p99, &result->timeline, &histories[i], P99);
            add_rows(&chart, p50, &result->timeline, &histories[i], P50);
        }
        chart_mark(&chart, page->count == 1 ? CHART_GREY : i,
                   subject->is_search ? subject->max_rate : ramp_analyse(result).knee_rate);
    }
    if (has_steps && page->subjects->result->shape.has_journeys)
        chart.across_name = "journeys offered a second";
    if (has_steps)
        chart.note = STEPS_NOTE;
    else if (chart.mark_count)
        chart.note = "Above the upright line, the responses fell behind the requests.";
    chart_finish(&chart, page->out);
}

/* A search on streams is mostly decided by these, rather than by their whole length. */
static void stream_load_chart(const HtmlPage *page, Metric metric)
{
    char *title = memory_printf("%s against load", METRIC_ROWS[metric].label);
    title[0] = (char)toupper(title[0]);
    Chart chart = {.title = title,
                   .note = STEPS_NOTE,
                   .across = AXIS_COUNT,
                   .up = AXIS_LATENCY,
                   .across_name = page->subjects->result->shape.has_journeys
                                      ? "journeys offered a second"
                                      : "requests offered a second"};
    for (unsigned i = 0; i < page->count; i++) {
        const HtmlSubject *subject = &page->subjects[i];
        if (!subject->is_search || !stream_metric_is_shown(&subject->result->tally, metric))
            continue;
        add_steps(add_series(page, &chart, i, 3, "p99"), subject, metric, 99);
        add_steps(add_series(page, &chart, i, 0, "p50"), subject, metric, 50);
        chart_mark(&chart, page->count == 1 ? CHART_GREY : i, subject->max_rate);
    }
    chart_finish(&chart, page->out);
    free(title);
}

static void add_by_connections(ChartSeries *series, const Timeline *timeline,
                               const History *history, Measure measure)
{
    series->dotted = true;
    for (unsigned i = 0; i < timeline->count; i++) {
        const Stretch *stretch = &timeline->rows[i].stretch;
        if (progress_is_sliver(stretch, &timeline->rows[0].stretch))
            continue;
        chart_point(series, (ChartPoint){.x = (double)idle_counts_open(history->idle[i]),
                                         .y = measure_row(measure, stretch, &history->rows[i]),
                                         .hollow = stretch->idle.closed || stretch->idle.failed});
    }
}

static void connections_chart(const HtmlPage *page, const History *histories)
{
    bool has_idle = false;
    for (unsigned i = 0; i < page->count; i++)
        has_idle |= page->subjects[i].result->shape.idle && !page->subjects[i].is_search;
    if (!has_idle)
        return;
    Chart chart = {.title = "Latency against connections",
                   .note =
                       "The active requests of each interval, on a logarithmic scale. A ring is "
                       "an interval in which idle connections failed or were closed.",
                   .across = AXIS_COUNT,
                   .up = AXIS_LATENCY,
                   .across_name = "idle connections open at the interval's end"};
    for (unsigned i = 0; i < page->count; i++) {
        const Timeline *timeline = &page->subjects[i].result->timeline;
        add_by_connections(add_series(page, &chart, i, 3, "p99"), timeline, &histories[i], P99);
        add_by_connections(add_series(page, &chart, i, 0, "p50"), timeline, &histories[i], P50);
    }
    chart_finish(&chart, page->out);
}

static void idle_chart(const HtmlPage *page, const History *histories)
{
    Chart chart =
        time_chart("Idle connections over time",
                   "At the end of each interval. Lost ones failed or were closed.", AXIS_COUNT);
    for (unsigned i = 0; i < page->count; i++) {
        const Result *result = page->subjects[i].result;
        if (!result->shape.idle)
            continue;
        ChartSeries *open = add_series(page, &chart, i, 0, "open");
        ChartSeries *lost = add_series(page, &chart, i, 4, "lost");
        for (unsigned row = 0; row < result->timeline.count; row++) {
            IdleCounts idle = histories[i].idle[row];
            double x = (double)result->timeline.rows[row].stretch.end_ns / 1e9;
            chart_point(open, (ChartPoint){.x = x, .y = (double)idle_counts_open(idle)});
            chart_point(lost, (ChartPoint){.x = x, .y = (double)(idle.closed + idle.failed)});
        }
    }
    chart_finish(&chart, page->out);
}

void html_charts(const HtmlPage *page)
{
    History *histories = memory_new(page->count, sizeof *histories);
    Histogram latency = {0};
    for (unsigned i = 0; i < page->count; i++) {
        const Timeline *timeline = &page->subjects[i].result->timeline;
        IdleCounts idle = {0};
        for (unsigned row = 0; row < timeline->count; row++) {
            idle_counts_add(&idle, timeline->rows[row].stretch.idle);
            histories[i].idle[row] = idle;
            histogram_clear(&latency);
            timeline_row_latency(&timeline->rows[row], &latency);
            histories[i].rows[row] = histogram_summary(&latency);
        }
    }
    histogram_free(&latency);

    for (Metric metric = 0; metric < METRIC_COUNT; metric++)
        stream_load_chart(page, metric);
    load_chart(page, histories);
    connections_chart(page, histories);
    stream_charts(page);
    spectrum_chart(page);
    time_charts(page, histories);
    server_charts(page, histories);
    idle_chart(page, histories);
    for (unsigned i = 0; i < page->count; i++)
        parts_chart(page, &page->subjects[i]);
    free(histories);
}
