#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "analysis/ramp.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/units.h"
#include "result/json/backlog.h"
#include "result/json/journeys.h"
#include "result/json/replay.h"
#include "result/json/specimens.h"
#include "result/json/streams.h"

json_t *json_of_text(const char *text)
{
    if (!text)
        return json_null();
    char *printable = text_printable(span_of(text));
    json_t *value = json_string(printable);
    free(printable);
    return memory_checked(value);
}

json_t *json_of_count(uint64_t count)
{
    return json_integer(count < INT64_MAX ? (json_int_t)count : INT64_MAX);
}

json_t *json_of_number(double value)
{
    if (!isfinite(value))
        return json_null();
    return value == round(value) && fabs(value) < 0x1p62 ? json_integer((json_int_t)value)
                                                         : json_real(value);
}

json_t *json_of_figure(double value)
{
    char digits[32];
    snprintf(digits, sizeof digits, "%.9g", value);
    return json_of_number(fabs(value) < 1e9 ? strtod(digits, NULL) : round(value));
}

json_t *json_of_summary(const Histogram *histogram)
{
    Summary summary = histogram_summary(histogram);
    json_t *object = json_pack("{so so so so}", "min", json_of_number(summary.min), "mean",
                               json_of_figure(summary.mean), "stdev", json_of_figure(summary.stdev),
                               "max", json_of_number(summary.max));
#define X(key, label, percent) json_object_set_new(object, #key, json_of_number(summary.key));
    HISTOGRAM_PERCENTILES(X)
#undef X
    return object;
}

json_t *json_of_histogram(const Histogram *histogram)
{
    char *encoded = histogram_encode(histogram);
    json_t *value = json_string(encoded);
    free(encoded);
    return value;
}

static json_t *add_counts(json_t *object, const char *const *keys, const uint64_t *counts,
                          unsigned length)
{
    for (unsigned i = 0; i < length; i++)
        json_object_set_new(object, keys[i], json_of_count(counts[i]));
    return object;
}

json_t *json_of_errors(const Counts *counts)
{
    return add_counts(json_object(), ERROR_KIND_KEYS, counts->errors, ERROR_KIND_COUNT);
}

static json_t *member_value(const Member *field, const void *member)
{
    switch (field->type) {
    case MEMBER_FLAG:
        return json_boolean(*(const bool *)member);
    case MEMBER_U32:
        return json_of_count(*(const uint32_t *)member);
    case MEMBER_U64:
        return json_of_count(*(const uint64_t *)member);
    case MEMBER_I64:
        return json_integer(*(const int64_t *)member);
    case MEMBER_NUMBER:
        return json_of_number(*(const double *)member);
    case MEMBER_FIGURE:
        return json_of_figure(*(const double *)member);
    case MEMBER_TEXT:
        return json_of_text(*(char *const *)member);
    default:
        return json_of_text(*(const char *)member ? member : NULL);
    }
}

static json_t *add_members(json_t *object, const Member *fields, const void *owner)
{
    for (; fields->key; fields++)
        json_object_set_new(object, fields->key,
                            member_value(fields, (const char *)owner + fields->offset));
    return object;
}

static json_t *object_of(const Member *fields, const void *owner)
{
    return add_members(json_object(), fields, owner);
}

json_t *json_of_statuses(const Tally *tally)
{
    json_t *statuses = json_object();
    for (unsigned status = 1; status < STATUS_LIMIT; status++) {
        if (!tally->statuses[status])
            continue;
        char key[8];
        snprintf(key, sizeof key, "%u", status);
        json_object_set_new(statuses, key, json_of_count(tally->statuses[status]));
    }
    return statuses;
}

static void add_statuses(json_t *object, const Tally *tally)
{
    json_t *classes = json_object();
    for (unsigned digit = 1; digit <= 5; digit++) {
        char key[8];
        snprintf(key, sizeof key, "%uxx", digit);
        json_object_set_new(classes, key, json_of_count(tally_status_class(tally, digit)));
    }
    json_object_set_new(object, "status_codes", classes);
    json_object_set_new(object, "statuses", json_of_statuses(tally));
    json_object_set_new(object, "websocket_replies", json_of_count(tally->statuses[0]));
}

/* The keys that a run or a stage shares with each of its entries. NULL is the whole. */
static void add_tally(json_t *object, const Result *result, const Entry *entry)
{
    const Tally *tally = entry ? &entry->tally : &result->tally;
    uint64_t scheduled = entry ? counts_total(&tally->counts) : result->scheduled;
    const Counts *counts = &tally->counts;
    json_t *ledger = json_pack("{so}", "scheduled", json_of_count(scheduled));
    json_t *causes = json_object();
    for (Cause cause = CAUSE_NONE + 1; cause < CAUSE_COUNT; cause++)
        json_object_set_new(causes, cause_key(cause), json_of_count(tally->causes[cause]));
    json_object_set_new(object, "requests", json_of_count(counts_responses(counts)));
    add_members(object, COUNTS_MEMBERS, counts);
    json_object_set_new(object, "ledger",
                        add_counts(ledger, OUTCOME_KEYS, counts->outcomes, OUTCOME_COUNT));
    json_object_set_new(object, "error_rate", json_of_figure(counts_error_rate(counts)));
    add_statuses(object, tally);
    json_object_set_new(object, "errors", json_of_errors(counts));
    json_object_set_new(object, "error_causes", causes);
    json_add_streams(object, result, tally);
    json_t *detail = json_object();
    for (Metric metric = 0; metric < METRIC_COUNT; metric++) {
        const MetricRow *row = &METRIC_ROWS[metric];
        json_t *group = row->group ? json_object_get(object, GROUP_KEYS[row->group]) : object;
        if (json_is_null(group))
            continue;
        json_object_set_new(group, row->summary_key, json_of_summary(&tally->metrics[metric]));
        json_object_set_new(histogram_is_detail(metric) ? detail : object, row->histogram_key,
                            json_of_histogram(&tally->metrics[metric]));
    }
    json_add_backlogs(detail, tally, entry ? &entry->backlog : &result->backlog,
                      entry ? &entry->starts : &result->starts);
    json_object_set_new(object, "detail", detail);
}

static void add_rates(json_t *root, const Result *result)
{
    const Counts *counts = &result->tally.counts;
    const Stretch *last = &result->last_interval;
    double duration_s = (double)result->duration_ns / NS_PER_S;
    double achieved = stretch_rate(last, last->arrived), target = stretch_rate(last, last->due);
    double ratio = last->due ? fmin(1, achieved / target) : NAN;
    if (result->shape.closed) {
        target = achieved;
        ratio = achieved / target;
    } else if (shape_is_even(&result->shape) && !result->shape.has_journeys && !isnan(target)) {
        target = result->shape.rate_end;
    }
    double end_window_s =
        isnan(achieved) ? NAN : (double)(last->end_ns - last->start_ns) / NS_PER_S;
    json_object_set_new(root, "duration_s", json_of_figure(duration_s));
    add_members(root, RATE_MEMBERS, result);
    json_object_set_new(root, "target_rate_end", json_of_figure(target));
    json_object_set_new(root, "achieved_rate_end", json_of_figure(achieved));
    json_object_set_new(root, "rate_ratio_end", json_of_figure(ratio));
    json_object_set_new(root, "end_window_s", json_of_figure(end_window_s));
    json_object_set_new(root, "bytes_per_sec", json_of_figure((double)counts->bytes / duration_s));
    json_object_set_new(root, "bytes_sent_per_sec",
                        json_of_figure((double)counts->bytes_sent / duration_s));
}

static json_t *verdict_of(const Verdict *verdict)
{
    json_t *notes = json_array();
    for (unsigned i = 0; i < verdict->note_count; i++)
        json_array_append_new(notes, json_of_text(verdict->notes[i]));
    return json_pack("{ss sb sb ss so so so}", "status", VERDICT_STATUS_KEYS[verdict->status],
                     "measured", verdict->status != VERDICT_NOT_MEASURED, "valid", verdict->valid,
                     "limit", LIMIT_KEYS[verdict->limit], "also",
                     json_of_text(verdict->also ? LIMIT_KEYS[verdict->also] : NULL), "message",
                     json_of_text(verdict->message), "notes", notes);
}

json_t *json_of_gates(const GateReport *gates)
{
    if (!gates || !gates->count)
        return json_null();
    json_t *checks = json_array();
    for (unsigned i = 0; i < gates->count; i++)
        json_array_append_new(checks, object_of(GATE_MEMBERS, &gates->checks[i]));
    return json_pack("{sb so}", "passed", !gate_report_failure(gates), "checks", checks);
}

static json_t *ramp_of(const Result *result)
{
    Ramp ramp = ramp_analyse(result);
    if (ramp.outcome == RAMP_NONE)
        return json_null();
    return json_pack("{ss so so ss ss}", "outcome", RAMP_OUTCOME_KEYS[ramp.outcome], "knee_rate",
                     json_of_figure(ramp.knee_rate), "knee_s", json_of_figure(ramp.knee_s), "limit",
                     LIMIT_KEYS[ramp.limit], "message", ramp.message);
}

static json_t *cause_details_of(const Result *result)
{
    json_t *details = json_object();
    for (Cause cause = CAUSE_NONE + 1; cause < CAUSE_COUNT; cause++)
        if (result->cause_details[cause])
            json_object_set_new(details, cause_key(cause),
                                json_of_text(result->cause_details[cause]));
    return details;
}

json_t *json_of_idle(IdleCounts counts)
{
    return json_pack("{so so so so}", "opened", json_of_count(counts.opened), "open",
                     json_of_count(idle_counts_open(counts)), "closed",
                     json_of_count(counts.closed), "failed", json_of_count(counts.failed));
}

static json_t *idle_of(const Result *result)
{
    if (!result->shape.idle)
        return json_null();
    json_t *object = json_of_idle(result->connections.idle.counts);
    add_members(object, IDLE_MEMBERS, result);
    return object;
}

static json_t *connections_of(const Result *result)
{
    json_t *object = object_of(CONNECTION_MEMBERS, result), *addresses = json_array();
    for (unsigned i = 0; i < result->connections.address_count; i++)
        json_array_append_new(addresses,
                              object_of(ADDRESS_MEMBERS, &result->connections.addresses[i]));
    json_object_set_new(object, "addresses", addresses);
    json_object_set_new(object, "idle", idle_of(result));
    return object;
}

/* The keys of `latency_us` that are only lower bounds. */
static json_t *timed_out_figures_of(const Result *result)
{
    json_t *keys = json_array();
    Summary summary = histogram_summary(&result->tally.latency);
#define X(key, label, percent)                                                                     \
    if (tally_time_is_over(&result->tally, summary.key))                                           \
        json_array_append_new(keys, json_string(#key));
    HISTOGRAM_PERCENTILES(X)
    X(max, "max", 100)
#undef X
    return keys;
}

static json_t *entries_of(const Result *result)
{
    json_t *entries = json_array();
    for (unsigned i = 0; i < result->entry_count; i++) {
        const Entry *entry = &result->entries[i];
        json_t *object = json_pack("{so}", "name", json_of_text(entry->name));
        add_tally(object, result, entry);
        json_array_append_new(entries, object);
    }
    return entries;
}

/* With `latency` NULL, the row ends after its numbers. */
static json_t *row_of(Stretch stretch, const char *latency)
{
    Column columns[STRETCH_COLUMNS];
    stretch_columns(&stretch, columns);
    Buffer text = {0};
    for (unsigned i = 0; i < STRETCH_COLUMNS; i++)
        buffer_printf(&text, "%s%" PRIu64, i ? " " : "", *columns[i].value);
    if (latency)
        buffer_printf(&text, " %s", latency);
    json_t *row = json_string(text.data);
    buffer_free(&text);
    return row;
}

static json_t *timeline_of(const Result *result)
{
    const Timeline *timeline = &result->timeline;
    Column columns[STRETCH_COLUMNS];
    stretch_columns(&(Stretch){0}, columns);
    Buffer names = {0};
    for (unsigned i = 0; i < STRETCH_COLUMNS; i++)
        buffer_printf(&names, "%s ", columns[i].name);
    json_t *rows = json_array();
    for (unsigned i = 0; i < timeline->count; i++)
        json_array_append_new(rows, row_of(timeline->rows[i].stretch, timeline->rows[i].latency));
    json_t *object =
        json_pack("{so so ss+ so so}", "intervals", json_of_count(timeline->intervals), "doublings",
                  json_of_count(timeline->doublings), "columns", names.data, "latency_histogram",
                  "last_interval", row_of(result->last_interval, NULL), "rows", rows);
    buffer_free(&names);
    return object;
}

/* The detail is long and only for programs, so it moves to the end of its object. */
static json_t *add_evidence(json_t *object, const Result *result)
{
    json_t *detail = json_incref(json_object_get(object, "detail"));
    json_object_del(object, "detail");
    json_object_set_new(object, "detail", detail);
    json_object_set_new(detail, "evidence", object_of(EVIDENCE_MEMBERS, result));
    return detail;
}

static json_t *stage_of(const Result *stage, const GateReport *gates)
{
    double recovery_us = stage->stage.recovery_us;
    json_t *object = json_pack("{ss so so}", "name", stage->stage.name, "start_s",
                               json_of_figure((double)stage->stage.start_ns / NS_PER_S),
                               "duration_s", json_of_figure((double)stage->duration_ns / NS_PER_S));
    add_members(object, STAGE_MEMBERS, stage);
    json_object_set_new(object, "verdict", verdict_of(&stage->verdict));
    json_object_set_new(object, "gates", json_of_gates(gates));
    json_object_set_new(object, "recovered",
                        isnan(recovery_us) ? json_null() : json_boolean(isfinite(recovery_us)));
    json_object_set_new(object, "recovery_s", json_of_figure(recovery_us / 1e6));
    add_members(object, RATE_MEMBERS, stage);
    add_tally(object, stage, NULL);
    json_object_set_new(object, "journeys", json_of_journeys(stage));
    json_object_set_new(object, "entries", entries_of(stage));
    json_object_set_new(add_evidence(object, stage), "courses",
                        json_of_courses(&stage->stage.courses));
    return object;
}

static json_t *stages_of(const Result *result, const GateReport *gates)
{
    json_t *stages = json_array();
    for (unsigned i = 0; i < result->stage_count; i++)
        json_array_append_new(stages, stage_of(result->stages[i], gate_report_of_stage(gates, i)));
    return stages;
}

static void finish_detail(json_t *root, const Result *result)
{
    json_t *detail = add_evidence(root, result);
    json_t *stalls = object_of(STALL_MEMBERS, result);
    json_object_set_new(stalls, "histogram", json_of_histogram(&result->stalls.lengths));
    json_object_set_new(detail, "stalls", stalls);
    json_object_set_new(detail, "unsent_due_histogram", json_of_histogram(&result->unsent_due));
    json_object_set_new(detail, "timeline", timeline_of(result));
}

json_t *json_of_result(const Result *result, const GateReport *gates)
{
    json_t *root = memory_checked(json_pack("{si}", "schema", RESULT_SCHEMA));
    add_members(root, IDENTITY_MEMBERS, result);
    /* A harness written for zrk looks this key up. */
    json_object_set_new(root, "zrk_version", json_string("tactus " TACTUS_VERSION));
    json_object_set_new(root, "target", object_of(TARGET_MEMBERS, result));
    json_object_set_new(root, "tags", result->tags ? json_deep_copy(result->tags) : json_object());
    json_object_set_new(root, "verdict", verdict_of(&result->verdict));
    json_object_set_new(root, "gates", json_of_gates(gates));
    json_object_set_new(root, "ramp", ramp_of(result));
    add_rates(root, result);
    add_tally(root, result, NULL);
    json_object_set_new(root, "journeys", json_of_journeys(result));
    json_object_set_new(root, "replay", json_of_replay(&result->replay));
    json_object_set_new(root, "latency_over", timed_out_figures_of(result));
    json_object_set_new(root, "error_details", cause_details_of(result));
    json_add_specimens(root, result);
    json_object_set_new(root, "connections", connections_of(result));
    json_object_set_new(root, "tls",
                        *result->tls.version ? object_of(TLS_MEMBERS, result) : json_null());
    json_object_set_new(root, "generator", object_of(GENERATOR_MEMBERS, result));
    json_object_set_new(root, "server",
                        result->server.asked ? object_of(SERVER_MEMBERS, result) : json_null());
    json_object_set_new(root, "config",
                        result->config ? json_deep_copy(result->config) : json_object());
    json_object_set_new(root, "shape", object_of(SHAPE_MEMBERS, result));
    json_object_set_new(root, "shard", object_of(SHARD_MEMBERS, result));
    json_object_set_new(root, "entries", entries_of(result));
    json_object_set_new(root, "stages", stages_of(result, gates));
    finish_detail(root, result);
    return root;
}

static int append_bytes(const char *bytes, size_t length, void *out)
{
    buffer_append(out, (Span){bytes, length});
    return 0;
}

static void append(Buffer *out, json_t *value, size_t flags)
{
    /* Any decimal of 15 digits survives a double, so 0.1 is not printed as 0.10000000000000001. */
    json_dump_callback(value, append_bytes, out, flags | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
    buffer_printf(out, "\n");
    json_decref(value);
}

void json_append_document(Buffer *out, json_t *value)
{
    append(out, value, JSON_INDENT(2));
}

void json_append_line(Buffer *out, json_t *value)
{
    append(out, value, JSON_COMPACT);
}
