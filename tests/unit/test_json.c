#include "unit.h"

#include "modelled_run.h"
#include "result/json/json.h"

static Result *rich_result(void)
{
    Result *result =
        model_run((Model){0, 300, 4, 150, .delay_s = 0.004, .jitter = 1, .bad_share = 0.1});
    model_add_entry(result, "read \"runs\" \\", model_run((Model){10, 10, 2, .delay_s = 0.003}));
    result->server = (ServerCost){true, 1234.5, 0.1 + 0.2, NAN, memory_printf("pid"), NULL};
    result->tls = (TlsFacts){"TLSv1.3", "TLS_AES_128_GCM_SHA256", .subject = "CN=\xff\x1b[2J"};
    free(result->cause_details[CAUSE_STATUS]);
    result->cause_details[CAUSE_STATUS] = memory_printf("\xed\xa0\x80 \xf4\x90\x80\x80 \xc0\xaf é");
    result->tally.statuses[0] = 3;
    result->tally.counts.bytes = UINT64_C(1) << 60;
    result->start_unix_ns += 123456789;
    return result;
}

static Buffer text_of(json_t *value)
{
    Buffer text = {0};
    json_append_document(&text, value);
    return text;
}

/* Frees the result. */
static json_t *json_from(Result *result)
{
    json_t *root = json_of_result(result, NULL);
    result_free(result);
    return root;
}

static bool load(Span text, Saved *saved, Error *error)
{
    *saved = (Saved){0};
    json_t *root = saved_parse("r.json", text, SAVED_WHOLE, error);
    bool loaded = root && saved_from_json("r.json", root, saved, error);
    json_decref(root);
    return loaded;
}

static void assert_same_histogram(const Histogram *a, const Histogram *b)
{
    Summary first = histogram_summary(a), second = histogram_summary(b);
    assert_int_equal(a->total, b->total);
    assert_memory_equal(&first, &second, sizeof first);
}

TEST(a_result_reads_back_whole)
{
    Result *results[] = {rich_result(), result_new()};
    verdict_judge(results[1]);
    for (size_t i = 0; i < 2; i++) {
        Gates gates = {0};
        gates_add_p99(&gates, NS_PER_MS);
        GateReport report = gates_judge(&gates, results[i]);
        Buffer first = text_of(json_of_result(results[i], &report));
        Saved saved;
        Error error;
        assert_true(load(buffer_span(&first), &saved, &error));
        const Result *back = saved.top.result;
        Buffer second = text_of(json_of_result(back, &saved.top.gates));
        assert_string_equal(first.data, second.data);
#define X(name, combine) assert_near(back->evidence.name, results[i]->evidence.name, 1e-8);
        EVIDENCE(X)
#undef X
        assert_memory_equal(back->backlog.slots, results[i]->backlog.slots,
                            sizeof back->backlog.slots);
        assert_memory_equal(&back->tally, &results[i]->tally, offsetof(Tally, latency));
        /* Padding follows `stage`, and the equal texts cover the rest. */
        assert_memory_equal(&back->last_interval, &results[i]->last_interval,
                            offsetof(Stretch, stage));
        assert_same_histogram(&back->tally.latency, &results[i]->tally.latency);
        assert_same_histogram(&back->tally.service, &results[i]->tally.service);
        buffer_free(&first);
        buffer_free(&second);
        saved_free(&saved);
        gate_report_free(&report);
        gates_free(&gates);
        result_free(results[i]);
    }
}

TEST(numbers_are_tidy_and_never_nan)
{
    Buffer text = {0};
    json_append_line(&text, json_pack("[oooooo]", json_of_number(0.1 + 0.2), json_of_number(5e15),
                                      json_of_figure(2.0 / 3), json_of_figure(999.99999999999),
                                      json_of_figure(NAN), json_of_number(INFINITY)));
    assert_string_equal(text.data, "[0.3,5000000000000000,0.666666667,1000,null,null]\n");
    buffer_free(&text);
}

TEST(a_summary_skips_the_bulk_in_any_layout)
{
    json_t *root = json_from(rich_result());
    json_object_set_new(root, "name", json_string("runs"));
    json_object_set_new(root, "runs",
                        json_pack("[oo]", json_from(rich_result()), json_from(rich_result())));
    const size_t layouts[] = {JSON_COMPACT, JSON_SORT_KEYS | JSON_INDENT(4) | JSON_ENSURE_ASCII};
    for (size_t i = 0; i < COUNT_OF(layouts); i++) {
        char *text = json_dumps(root, layouts[i]);
        Saved whole;
        Error error;
        assert_true(load(span_of(text), &whole, &error));
        assert_true(whole.kind == SAVED_BENCH && whole.run_count == 2);
        json_t *skimmed = saved_parse("r.json", span_of(text), SAVED_SUMMARY, &error);
        assert_int_equal(json_array_size(json_object_get(skimmed, "runs")), 0);
        assert_string_equal(json_string_value(json_object_get(skimmed, "name")), "runs");
        assert_true(json_equal(json_object_get(skimmed, "latency_histogram"),
                               json_object_get(root, "latency_histogram")));
        json_decref(skimmed);
        saved_free(&whole);
        free(text);
    }
    json_decref(root);
}

TEST(a_file_cut_anywhere_is_named_as_truncated)
{
    Buffer text = text_of(json_from(rich_result()));
    for (size_t length = 1; length < text.length - 1; length += 37) {
        for (SavedDepth depth = SAVED_WHOLE; depth <= SAVED_SUMMARY; depth++) {
            Error error;
            assert_null(saved_parse("r.json", (Span){text.data, length}, depth, &error));
            assert_contains(error.text, "r.json:");
            assert_contains(error.text, "truncated");
        }
    }
    buffer_free(&text);
}

/* `path` is keys joined by dots. A NULL value deletes. */
static json_t *edited(const char *path, const char *value)
{
    json_t *root = json_from(rich_result()), *object = root;
    Span rest = span_of(path), key = span_cut(&rest, '.');
    for (; rest.length; key = span_cut(&rest, '.'))
        object = json_object_getn(object, key.data, key.length);
    if (value)
        json_object_setn_new(object, key.data, key.length,
                             json_loads(value, JSON_DECODE_ANY, NULL));
    else
        json_object_deln(object, key.data, key.length);
    return root;
}

TEST(an_unsound_file_is_refused_by_its_key)
{
    const char *cases[][3] = {
        {"schema", "2", "newer tactus"},
        {"schema", NULL, "not a tactus result"},
        {"ledger.ok", "1", "ledger does not add up"},
        {"ledger.shed", "-1", "ledger.shed is out of range"},
        {"ledger.shed", "0.5", "ledger.shed must be a whole number"},
        {"requests", "7", "requests does not agree"},
        {"latency_us.p99", "1", "latency_us.p99 does not agree"},
        {"latency_us.max", "1", "latency_us does not agree"},
        {"latency_histogram", "\"HISTFAAA\"", "latency_histogram cannot be decoded"},
        {"statuses", "{\"1000\": 1}", "statuses has a key"},
        {"verdict.limit", "\"luck\"", "verdict.limit is not a known word"},
        {"verdict.notes", "[null]", "verdict.notes[0] must be text"},
        {"shard.index", "1", "shard is out of range"},
        {"rate_ratio", "1.5", "rate_ratio is above 1"},
        {"rate_ratio", "0.1", "achieved_rate does not agree with rate_ratio"},
        {"achieved_rate", "1", "achieved_rate does not agree"},
        {"achieved_rate", NULL, "achieved_rate is missing"},
        {"target_rate", "1", "does not agree with rate_ratio and target_rate"},
        {"ok_rate", "9999", "ok_rate does not agree"},
        {"latency_us.mean", "1", "latency_us.mean does not agree"},
        {"service_us.p50", "1", "service_us.p50 does not agree"},
        {"error_rate", "0.9", "error_rate does not agree"},
        {"status_codes.2xx", "1", "status_codes.2xx does not agree"},
        {"duration_s", "60", "duration_s does not agree"},
        {"duration_ns", "-1", "duration_ns is out of range"},
        {"server.cpu_usec", "-1", "server.cpu_usec must be"},
        {"config.deep", "[[[[[[[[[[1]]]]]]]]]]", "config is nested too deeply"},
        {"detail", NULL, "detail is missing"},
        {"detail.timeline.rows", "[\"0 1 x\"]", "detail.timeline.rows[0] does not have a count"},
        {"runs", "[{}]", "runs[0].interrupted is missing"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        json_t *root = edited(cases[i][0], cases[i][1]);
        Error error;
        assert_false(saved_from_json("r.json", root, &(Saved){0}, &error));
        assert_contains(error.text, "r.json");
        assert_contains(error.text, cases[i][2]);
        json_decref(root);
    }
}

TEST(keys_that_nothing_needs_may_come_and_go)
{
    const char *cases[][2] = {{"detail.evidence.late_reads", NULL},
                              {"detail.evidence.span_due", NULL},
                              {"detail.evidence.new", "[1]"},
                              {"latency_us.p75", NULL},
                              {"status_codes", NULL},
                              {"server", "{\"cpu_per_req_us\": 2}"},
                              {"generator.host", NULL}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        json_t *root = edited(cases[i][0], cases[i][1]);
        Saved saved;
        assert_true(saved_from_json("r.json", root, &saved, &(Error){0}));
        saved_free(&saved);
        json_decref(root);
    }
}

TEST(text_from_a_file_is_made_printable)
{
    json_t *root = edited("config", "{\"\\u001b[2J\": [\"a\\nb\"]}");
    json_object_set_new(json_object_get(root, "target"), "url", json_string("http://\x1b]0;x\a"));
    json_object_set_new(root, "from_a_later_release", json_true());
    Saved saved;
    assert_true(saved_from_json("r.json", root, &saved, &(Error){0}));
    assert_string_equal(saved.top.result->url, "http://\\x1b]0;x\\x07");
    json_t *setting = json_object_get(saved.top.result->config, "\\x1b[2J");
    assert_string_equal(json_string_value(json_array_get(setting, 0)), "a\\nb");
    saved_free(&saved);
    json_decref(root);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_result_reads_back_whole),
        cmocka_unit_test(numbers_are_tidy_and_never_nan),
        cmocka_unit_test(a_summary_skips_the_bulk_in_any_layout),
        cmocka_unit_test(a_file_cut_anywhere_is_named_as_truncated),
        cmocka_unit_test(an_unsound_file_is_refused_by_its_key),
        cmocka_unit_test(keys_that_nothing_needs_may_come_and_go),
        cmocka_unit_test(text_from_a_file_is_made_printable),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
