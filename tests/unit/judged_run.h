/* What the tests of stages and of journeys share: one latest run, and gates written as typed. */
#pragma once

#include "analysis/merge.h"
#include "modelled_run.h"
#include "result/json/json.h"

/* Of the latest run, until the next. */
static Result *result;

static inline int forget_run(__attribute__((unused)) void **state)
{
    result_free(result);
    result = NULL;
    return 0;
}

static inline void run(Scenario scenario)
{
    forget_run(NULL);
    result = simulate(&scenario, NULL);
}

/* One queue that serves this many requests a second. */
static inline ServerModel server_of(double capacity)
{
    return (ServerModel){.backends = {{.workers = 1, .service_s = 1 / capacity}}};
}

#define assert_status(judged, expected)                                                            \
    do {                                                                                           \
        if ((judged)->verdict.status != (expected))                                                \
            fail_msg("it is %s: %s", VERDICT_STATUS_KEYS[(judged)->verdict.status],                \
                     (judged)->verdict.message);                                                   \
    } while (0)

/* A value of --slo, or of --max-error-rate if it has no equals sign. */
static inline Gates gates_of(const char *text)
{
    Gates gates = {0};
    Error error;
    if (!(strchr(text, '=') ? gates_add_slo : gates_add_max_error_rate)(&gates, text, &error))
        fail_msg("%s", error.text);
    return gates;
}

/* Whether the gate's own check passes, whatever the check of validity says. */
static inline bool meets(const Result *judged, const char *text)
{
    Gates gates = gates_of(text);
    GateReport report = gates_judge(&gates, judged);
    bool passed = report.checks[0].passed;
    gate_report_free(&report);
    gates_free(&gates);
    return passed;
}

/* Whether a run with this one gate would succeed. */
static inline bool passes(const Result *judged, const char *text)
{
    Gates gates = gates_of(text);
    GateReport report = gates_judge(&gates, judged);
    bool passed = !gate_report_failure(&report);
    gate_report_free(&report);
    gates_free(&gates);
    return passed;
}

/* Saved and opened again, it must be written as it was, and be judged as it was. */
static inline void assert_survives_saving(const Result *judged, const char *gate)
{
    Gates gates = gates_of(gate);
    GateReport report = gates_judge(&gates, judged);
    Buffer first = {0}, second = {0};
    json_append_line(&first, json_of_result(judged, &report));
    Error error;
    Saved saved = {0};
    json_t *root = saved_parse("saved", buffer_span(&first), SAVED_WHOLE, &error);
    if (!root || !saved_from_json("saved", root, &saved, &error))
        fail_msg("%s", error.text);
    json_append_line(&second, json_of_result(saved.top.result, &saved.top.gates));
    json_t *again = saved_parse("again", buffer_span(&second), SAVED_WHOLE, &error);
    static const char *const KEYS[] = {"ledger", "verdict", "gates", "latency_us", "detail"};
    for (size_t i = 0; i < COUNT_OF(KEYS); i++) {
        assert_true(json_equal(json_object_get(root, KEYS[i]), json_object_get(again, KEYS[i])));
        for (size_t n = 0; n < judged->stage_count; n++)
            assert_true(json_equal(
                json_object_get(json_array_get(json_object_get(root, "stages"), n), KEYS[i]),
                json_object_get(json_array_get(json_object_get(again, "stages"), n), KEYS[i])));
    }
    assert_int_equal(passes(saved.top.result, gate), passes(judged, gate));
    verdict_judge(saved.top.result);
    assert_string_equal(saved.top.result->verdict.message, judged->verdict.message);
    json_decref(again);
    json_decref(root);
    saved_free(&saved);
    buffer_free(&first);
    buffer_free(&second);
    gate_report_free(&report);
    gates_free(&gates);
}

/* The scenario as shards, each against a server of its own, merged. For result_free. */
static inline Result *run_as_shards(Scenario scenario, unsigned count)
{
    Shard *shards = memory_new(count, sizeof *shards);
    for (unsigned i = 0; i < count; i++) {
        scenario.load.shard_index = i;
        scenario.load.shard_count = count;
        shards[i] = (Shard){.name = "shard", .result = simulate(&scenario, NULL)};
    }
    json_t *faults = json_array();
    Result *merged = merge_shards(shards, count, faults);
    assert_int_equal(json_array_size(faults), 0);
    json_decref(faults);
    for (unsigned i = 0; i < count; i++)
        result_free((Result *)shards[i].result);
    free(shards);
    return merged;
}

static inline double between(uint64_t *dice, double low, double high)
{
    return low + (high - low) * random_unit(random_next(dice));
}

/* How many seeds each property tries: the first argument, if there is one. */
__attribute__((unused)) static uint64_t seed_count = 40;
