#include "report/live/exposition.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/text.h"

static const uint64_t BOUNDS_US[] = {100,     250,     500,     1000,     2500,     5000,
                                     10000,   25000,   50000,   100000,   250000,   500000,
                                     1000000, 2500000, 5000000, 10000000, 30000000, 60000000};

typedef struct {
    char *labels; /* of its series */
    uint64_t outcomes[OUTCOME_COUNT];
    uint64_t within[COUNT_OF(BOUNDS_US)], timed; /* latencies up to each bound, and all */
    double latency_sum_us;
} Requests;

struct Exposition {
    Requests all; /* its labels are those of every series */
    Requests *entries;
    unsigned entry_count;
    char *info_labels;
    uint64_t statuses[STATUS_LIMIT], grpc_statuses[GRPC_STATUS_COUNT], causes[CAUSE_COUNT];
    uint64_t journey_ends[JOURNEY_END_COUNT];
    uint64_t due, bytes, bytes_sent, events, output_tokens, server_cpu_us;
    bool knows_server_cpu, is_running;
    LoadShape shape;
    double target_rate, generator_busy, idle_open, server_memory_bytes; /* of the last interval */
};

bool exposition_check_label(Span name, Error *error)
{
    static const char *const TAKEN[] = {"outcome",  "status", "cause", "entry", "le",
                                        "quantile", "shard",  "url",   "title", "version"};
    bool is_name = name.length && !span_starts_with(name, SPAN("__"));
    for (size_t i = 0; i < name.length; i++) {
        char byte = name.data[i];
        is_name &= (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z') || byte == '_' ||
                   (i && byte >= '0' && byte <= '9');
    }
    if (!is_name)
        return error_set(error,
                         "the name '%.*s' must be letters, digits and _, and begin with "
                         "neither a digit nor __",
                         SPAN_ARGS(name));
    for (size_t i = 0; i < COUNT_OF(TAKEN); i++)
        if (span_equal(name, span_of(TAKEN[i])))
            return error_set(error, "'%s' is one of the metrics' own labels: choose another name",
                             TAKEN[i]);
    return true;
}

static void append_label(Buffer *labels, const char *name, const char *value)
{
    buffer_printf(labels, "%s%s=\"", labels->length ? "," : "", name);
    char *printable = text_printable(span_of(value));
    for (const char *at = printable; *at; at++) {
        if (*at == '"' || *at == '\\')
            buffer_append(labels, SPAN("\\"));
        buffer_append(labels, (Span){at, 1});
    }
    free(printable);
    buffer_printf(labels, "\"");
}

/* For free(). */
static char *with_label(const char *labels, const char *name, const char *value)
{
    Buffer all = {0};
    buffer_printf(&all, "%s", labels);
    append_label(&all, name, value);
    return all.data;
}

Exposition *exposition_new(const ExpositionLabels *labels)
{
    Exposition *exposition = memory_new(1, sizeof *exposition);
    Buffer text = {0};
    const char *name;
    json_t *value;
    json_object_foreach((json_t *)labels->tags, name, value)
        append_label(&text, name, json_string_value(value));
    if (labels->shard_count > 1)
        buffer_printf(&text, "%sshard=\"%u\"", text.length ? "," : "", labels->shard_index);
    exposition->all.labels = span_copy(buffer_span(&text));
    append_label(&text, "url", labels->url);
    if (labels->title)
        append_label(&text, "title", labels->title);
    append_label(&text, "version", TACTUS_VERSION);
    exposition->info_labels = text.data;
    exposition->server_memory_bytes = NAN;
    return exposition;
}

void exposition_free(Exposition *exposition)
{
    for (unsigned i = 0; i < exposition->entry_count; i++)
        free(exposition->entries[i].labels);
    free(exposition->entries);
    free(exposition->all.labels);
    free(exposition->info_labels);
    free(exposition);
}

void exposition_start(Exposition *exposition, const RunStart *start)
{
    exposition->shape = start->shape;
    exposition->is_running = true;
    if (exposition->entries)
        return;
    exposition->entry_count = start->entry_count;
    exposition->entries = memory_new(start->entry_count, sizeof(Requests));
    for (unsigned i = 0; i < start->entry_count; i++)
        exposition->entries[i].labels =
            with_label(exposition->all.labels, "entry", start->entry_names[i]);
}

static void add_each(uint64_t *sum, const uint64_t *part, size_t count)
{
    for (size_t i = 0; i < count; i++)
        sum[i] += part[i];
}

static void add_requests(Requests *sum, const uint64_t *outcomes, const Histogram *latency)
{
    add_each(sum->outcomes, outcomes, OUTCOME_COUNT);
    /* Our bucket that straddles a bound counts as above it, so that no figure flatters. */
    for (size_t i = 0; i < COUNT_OF(BOUNDS_US); i++)
        sum->within[i] += histogram_count_below(latency, histogram_bucket(BOUNDS_US[i] + 1));
    sum->timed += latency->total;
    sum->latency_sum_us += histogram_sum_above_us(latency, 0, 0);
}

void exposition_add(Exposition *exposition, const RunInterval *interval)
{
    const Tally *tally = interval->tally;
    const Stretch *stretch = &interval->stretch;
    add_requests(&exposition->all, tally->counts.outcomes, &tally->latency);
    for (unsigned i = 0; i < exposition->entry_count; i++)
        add_requests(&exposition->entries[i], interval->entries[i].outcomes,
                     &interval->entries[i].latency);
    add_each(exposition->statuses, tally->statuses, STATUS_LIMIT);
    add_each(exposition->grpc_statuses, tally->grpc_statuses, GRPC_STATUS_COUNT);
    add_each(exposition->causes, tally->causes, CAUSE_COUNT);
    add_each(exposition->journey_ends, stretch->journey_ends, JOURNEY_END_COUNT);
    exposition->due += stretch->due;
    exposition->bytes += tally->counts.bytes;
    exposition->bytes_sent += tally->counts.bytes_sent;
    exposition->events += tally->stream.events;
    exposition->output_tokens += tally->llm.output_tokens;
    exposition->server_cpu_us += stretch->server.cpu_us;
    exposition->knows_server_cpu |= stretch->server.cpu_span_us > 0;
    exposition->server_memory_bytes = server_use_memory_bytes(stretch->server);
    exposition->is_running = !interval->last;
    exposition->target_rate = interval->last ? 0 : stretch_rate(stretch, stretch->due);
    exposition->generator_busy = interval->last ? 0 : interval->generator_busy;
    exposition->idle_open = (double)idle_counts_open(interval->idle);
}

/* A metric that is being written. */
typedef struct {
    Buffer *out;
    const char *name;
} Family;

static Family begin(Buffer *out, const char *name, const char *type, const char *help)
{
    buffer_printf(out, "# HELP tactus_%s %s\n# TYPE tactus_%s %s\n", name, help, name, type);
    return (Family){out, name};
}

/* Fifteen digits keep every count that a run can reach exact. */
static void put(Family family, const char *suffix, const char *labels, double value)
{
    buffer_printf(family.out, "tactus_%s%s%s%s%s %.15g\n", family.name, suffix, *labels ? "{" : "",
                  labels, *labels ? "}" : "", value);
}

static void put_by(Family family, const char *suffix, const char *labels, const char *name,
                   const char *value, uint64_t count)
{
    char *all = with_label(labels, name, value);
    put(family, suffix, all, (double)count);
    free(all);
}

static void put_outcomes(Family family, const Requests *requests)
{
    for (Outcome outcome = 0; outcome < OUTCOME_COUNT; outcome++)
        put_by(family, "", requests->labels, "outcome", OUTCOME_KEYS[outcome],
               requests->outcomes[outcome]);
}

static void put_latency(Family family, const Requests *requests)
{
    for (size_t i = 0; i < COUNT_OF(BOUNDS_US); i++) {
        char bound[16];
        snprintf(bound, sizeof bound, "%g", (double)BOUNDS_US[i] / 1e6);
        put_by(family, "_bucket", requests->labels, "le", bound, requests->within[i]);
    }
    put_by(family, "_bucket", requests->labels, "le", "+Inf", requests->timed);
    put(family, "_sum", requests->labels, requests->latency_sum_us / 1e6);
    put(family, "_count", requests->labels, (double)requests->timed);
}

static void write_entries(const Exposition *exposition, Buffer *out)
{
    Family family =
        begin(out, "entry_requests_total", "counter", "Each entry's requests, by outcome.");
    for (unsigned i = 0; i < exposition->entry_count; i++)
        put_outcomes(family, &exposition->entries[i]);
    family = begin(out, "entry_latency_seconds", "histogram",
                   "Each entry's time from due to the outcome.");
    for (unsigned i = 0; i < exposition->entry_count; i++)
        put_latency(family, &exposition->entries[i]);
}

/* Only the statuses and causes that have occurred have a series. */
static void write_breakdowns(const Exposition *exposition, Buffer *out)
{
    const char *labels = exposition->all.labels;
    Family family = begin(out, "responses_total", "counter", "Final HTTP responses, by status.");
    for (unsigned status = 1; status < STATUS_LIMIT; status++) {
        if (!exposition->statuses[status])
            continue;
        char digits[8];
        snprintf(digits, sizeof digits, "%u", status);
        put_by(family, "", labels, "status", digits, exposition->statuses[status]);
    }
    family = begin(out, "grpc_responses_total", "counter", "Ended gRPC calls, by status.");
    for (unsigned status = 0; status < GRPC_STATUS_COUNT; status++)
        if (exposition->grpc_statuses[status])
            put_by(family, "", labels, "status", grpc_status_name(status),
                   exposition->grpc_statuses[status]);
    family =
        begin(out, "errors_total", "counter", "Requests that were bad, failed or shed, by cause.");
    for (Cause cause = CAUSE_NONE + 1; cause < CAUSE_COUNT; cause++)
        if (exposition->causes[cause])
            put_by(family, "", labels, "cause", cause_key(cause), exposition->causes[cause]);
}

static void write_journeys(const Exposition *exposition, Buffer *out)
{
    Family family = begin(out, "journeys_total", "counter", "Journeys, by how they ended.");
    for (JourneyEnd end = 0; end < JOURNEY_END_COUNT; end++)
        put_by(family, "", exposition->all.labels, "outcome", JOURNEY_END_KEYS[end],
               exposition->journey_ends[end]);
}

static void write_figures(const Exposition *self, Buffer *out)
{
    bool is_paced = !self->shape.closed;
    const struct {
        bool exists;
        const char *name, *type, *help;
        double value;
    } figures[] = {
        {true, "running", "gauge", "1 from the start of a run to its end.", self->is_running},
        {is_paced, "requests_due_total", "counter", "Requests that have fallen due.",
         (double)self->due},
        {is_paced, "target_rate", "gauge", "Requests due a second, in the last interval.",
         self->target_rate},
        {true, "received_bytes_total", "counter", "Bytes received, after decryption.",
         (double)self->bytes},
        {true, "sent_bytes_total", "counter", "Bytes sent, before encryption.",
         (double)self->bytes_sent},
        {self->events > 0, "stream_events_total", "counter", "Events of streamed responses.",
         (double)self->events},
        {self->output_tokens > 0, "llm_output_tokens_total", "counter", "Tokens of ok answers.",
         (double)self->output_tokens},
        {self->shape.idle > 0, "idle_connections", "gauge", "Idle connections that are open.",
         self->idle_open},
        {true, "generator_busy_ratio", "gauge",
         "The share of the last interval in which the busiest thread worked.",
         self->generator_busy},
        {self->knows_server_cpu, "server_cpu_seconds_total", "counter",
         "CPU time that the server used under load.", (double)self->server_cpu_us / 1e6},
        {!isnan(self->server_memory_bytes), "server_memory_bytes", "gauge",
         "The server's memory at the latest sample.", self->server_memory_bytes},
    };
    for (size_t i = 0; i < COUNT_OF(figures); i++)
        if (figures[i].exists)
            put(begin(out, figures[i].name, figures[i].type, figures[i].help), "", self->all.labels,
                figures[i].value);
}

void exposition_write(const Exposition *exposition, Buffer *out)
{
    put(begin(out, "info", "gauge", "What is being tested, in the labels."), "",
        exposition->info_labels, 1);
    put_outcomes(begin(out, "requests_total", "counter", "Requests, by outcome."),
                 &exposition->all);
    put_latency(begin(out, "latency_seconds", "histogram", "The time from due to the outcome."),
                &exposition->all);
    write_breakdowns(exposition, out);
    if (exposition->entry_count)
        write_entries(exposition, out);
    if (exposition->shape.has_journeys)
        write_journeys(exposition, out);
    write_figures(exposition, out);
}
