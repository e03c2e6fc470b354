#include "report/live/timeseries.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>

#include "base/file.h"
#include "base/instant.h"
#include "base/memory.h"
#include "report/live/line_writer.h"
#include "result/json/journeys.h"
#include "result/json/layout.h"
#include "result/json/streams.h"

enum { PATIENCE_S = 10 };

struct TimeSeries {
    char *name;
    LineWriter *writer;
    bool with_histograms;
    const json_t *tags;
    RunStart start;
    IdleCounts idle;  /* up to the last row that was sent */
    TimelineRow held; /* the intervals that came while the writer was full */
    Tally held_tally; /* and the rest of their figures */
    EntryStretch *held_entries;
};

TimeSeries *timeseries_open(const Draft *file, bool with_histograms, const json_t *tags,
                            Error *error)
{
    const char *name = file_is_standard_stream(file->path) ? "standard output" : file->path;
    int descriptor = fcntl(file->descriptor, F_DUPFD_CLOEXEC, 0);
    LineWriter *writer = descriptor < 0 ? NULL : line_writer_open(descriptor);
    if (!writer) {
        error_format(error, "cannot write the time series to %s: %s", name, strerror(errno));
        return NULL;
    }
    TimeSeries *series = memory_new(1, sizeof *series);
    *series = (TimeSeries){.name = span_copy(span_of(name)),
                           .writer = writer,
                           .with_histograms = with_histograms,
                           .tags = tags};
    return series;
}

void timeseries_start(TimeSeries *series, const RunStart *start)
{
    series->start = *start;
    series->held_entries = entry_stretches_new(start->entry_count);
}

/* RFC 3339, in UTC and to the millisecond. */
static json_t *clock_time_of(int64_t unix_ns)
{
    return json_sprintf("%.*sZ", (int)strlen("2030-01-31T12:00:00.000"),
                        instant_text(unix_ns).text);
}

static json_t *entries_of(const RunStart *start, const EntryStretch *entries)
{
    json_t *rows = json_array();
    for (unsigned i = 0; i < start->entry_count; i++) {
        Counts counts = {0};
        memcpy(counts.outcomes, entries[i].outcomes, sizeof counts.outcomes);
        uint64_t errors = counts_total(&counts) - counts.outcomes[OUTCOME_OK];
        json_array_append_new(rows, json_pack("{so so so so}", "name",
                                              json_of_text(start->entry_names[i]), "requests",
                                              json_of_count(counts_responses(&counts)), "errors",
                                              json_of_count(errors), "latency_us",
                                              json_of_summary(&entries[i].latency)));
    }
    return rows;
}

static json_t *server_of(ServerUse use)
{
    return json_pack("{so so so}", "cpu_usec",
                     use.cpu_span_us ? json_of_count(use.cpu_us) : json_null(), "cpu_cores",
                     json_of_figure(server_use_cores(use)), "memory_bytes",
                     json_of_number(server_use_memory_bytes(use)));
}

/* Each group has the rate of what arrived in the row, and a summary of each of its metrics. */
static void add_streams(json_t *row, const Stretch *stretch, const Tally *tally)
{
    json_t *groups[GROUP_COUNT] = {
        [GROUP_STREAM] =
            json_pack("{so}", "events_per_sec",
                      json_of_figure(stretch_rate(stretch, tally->stream.window_events))),
        [GROUP_LLM] = json_pack("{so}", "chunks_per_sec",
                                json_of_figure(stretch_rate(stretch, tally->llm.window_chunks)))};
    for (Metric metric = 0; metric < METRIC_COUNT; metric++)
        if (METRIC_ROWS[metric].group)
            json_object_set_new(groups[METRIC_ROWS[metric].group], METRIC_ROWS[metric].summary_key,
                                json_of_summary(&tally->metrics[metric]));
    for (MetricGroup group = GROUP_NONE + 1; group < GROUP_COUNT; group++) {
        if (tally_has_group(tally, group))
            json_object_set(row, GROUP_KEYS[group], groups[group]);
        json_decref(groups[group]);
    }
}

static void send_row(TimeSeries *series, const Stretch *stretch, const Histogram *latency,
                     const Tally *tally, const EntryStretch *entries)
{
    const LoadShape *shape = &series->start.shape;
    const Counts *counts = &stretch->counts;
    uint64_t offered = shape->closed ? stretch->arrived : stretch->due;
    const struct {
        const char *key;
        json_t *value;
    } members[] = {
        {"t", json_of_number((double)stretch->end_ns / 1e9)},
        {"time", clock_time_of(series->start.window_start_unix_ns + stretch->end_ns)},
        {"interval_s", json_of_number((double)(stretch->end_ns - stretch->start_ns) / 1e9)},
        {"target_rate", json_of_figure(stretch_rate(stretch, offered))},
        {"achieved_rate", json_of_figure(stretch_rate(stretch, stretch->arrived))},
        {"requests", json_of_count(counts_responses(counts))},
        {"errors", json_of_count(counts_total(counts) - counts->outcomes[OUTCOME_OK])},
        {"error_rate", json_of_figure(counts_error_rate(counts))},
        {"errors_by_kind", json_of_errors(counts)},
        {"statuses", json_of_statuses(tally)},
        {"grpc_statuses", json_of_grpc_statuses(tally)},
        {"bytes", json_of_count(counts->bytes)},
        {"bytes_per_sec", json_of_figure(stretch_rate(stretch, counts->bytes))},
        {"max_schedule_lag_us", json_of_count(counts->max_schedule_lag_us)},
        {"latency_us", json_of_summary(latency)},
    };
    json_t *row = memory_checked(json_object());
    for (size_t i = 0; i < COUNT_OF(members); i++)
        json_object_set_new(row, members[i].key, members[i].value);
    add_streams(row, stretch, tally);
    idle_counts_add(&series->idle, stretch->idle);
    if (shape->idle)
        json_object_set_new(row, "connections",
                            json_pack("{so}", "idle", json_of_idle(series->idle)));
    if (stretch->stage)
        json_object_set_new(row, "stage", json_of_count(stretch->stage));
    if (shape->has_journeys)
        json_object_set_new(row, "journeys", json_of_journey_ends(stretch));
    if (series->start.entry_count)
        json_object_set_new(row, "entries", entries_of(&series->start, entries));
    if (stretch->server.cpu_span_us || stretch->server.memory_bytes)
        json_object_set_new(row, "server", server_of(stretch->server));
    if (json_object_size(series->tags))
        json_object_set_new(row, "tags", json_deep_copy(series->tags));
    if (series->with_histograms)
        json_object_set_new(row, "latency_histogram", json_of_histogram(latency));
    Buffer line = {0};
    json_append_line(&line, row);
    line_writer_send(series->writer, buffer_span(&line));
    buffer_free(&line);
}

static void send_held(TimeSeries *series)
{
    if (!series->held.latency)
        return;
    Histogram latency = {0};
    timeline_row_latency(&series->held, &latency);
    send_row(series, &series->held.stretch, &latency, &series->held_tally, series->held_entries);
    entry_stretches_clear(series->held_entries, series->start.entry_count);
    tally_free(&series->held_tally);
    histogram_free(&latency);
    free(series->held.latency);
    series->held = (TimelineRow){0};
}

bool timeseries_add(TimeSeries *series, const RunInterval *interval)
{
    if (line_writer_is_full(series->writer)) {
        timeline_row_add(&series->held, &interval->stretch, &interval->tally->latency);
        tally_add(&series->held_tally, interval->tally);
        entry_stretches_add(series->held_entries, interval->entries, series->start.entry_count);
    } else {
        send_held(series);
        send_row(series, &interval->stretch, &interval->tally->latency, interval->tally,
                 interval->entries);
    }
    return !line_writer_is_deserted(series->writer);
}

bool timeseries_close(TimeSeries *series, Error *error)
{
    send_held(series);
    int failure = line_writer_close(series->writer, PATIENCE_S * NS_PER_S);
    if (failure == ETIMEDOUT)
        error_format(error, "the time series in %s is incomplete: nothing read it for %d s",
                     series->name, PATIENCE_S);
    else if (failure)
        error_format(error, "the time series in %s is incomplete: %s", series->name,
                     strerror(failure));
    entry_stretches_free(series->held_entries, series->start.entry_count);
    free(series->name);
    free(series);
    return !failure;
}
