#include "unit.h"

#include "analysis/merge.h"
#include "modelled_run.h"
#include "result/json/json.h"

enum { SHARDS = 3 };

static const Model RUN = {100, 100, 6, .delay_s = 0.01, .jitter = 1, .bad_share = 0.01};

static void make_shards(Model model, Result **results)
{
    model.shard_count = SHARDS;
    for (model.shard_index = 0; model.shard_index < SHARDS; model.shard_index++)
        results[model.shard_index] = model_run(model);
}

/* Frees the results. */
static Result *merge(Result **results, size_t count, json_t *faults)
{
    const char *names[] = {"a", "b", "c", "d"};
    Shard shards[COUNT_OF(names)] = {0};
    for (size_t i = 0; i < count; i++)
        shards[i] = (Shard){names[i], results[i]};
    Result *merged = merge_shards(shards, count, faults);
    for (size_t i = 0; i < count; i++)
        result_free(results[i]);
    return merged;
}

static void assert_merges_to_the_whole(Model model)
{
    Result *results[SHARDS], *whole = model_run(model);
    make_shards(model, results);
    json_t *faults = json_array();
    Result *merged = merge(results, SHARDS, faults);
    assert_int_equal(json_array_size(faults), 0);
    json_t *actual = json_of_result(merged, NULL), *expected = json_of_result(whole, NULL);
    const char *const KEYS[] = {"ledger",        "statuses",   "latency_histogram",
                                "first_byte_us", "rate_ratio", "achieved_rate",
                                "verdict",       "ramp",       "duration_ns"};
    for (size_t i = 0; i < COUNT_OF(KEYS); i++)
        if (!json_equal(json_object_get(actual, KEYS[i]), json_object_get(expected, KEYS[i])))
            fail_msg("%s differs", KEYS[i]);
    json_decref(actual);
    json_decref(expected);
    json_decref(faults);
    result_free(merged);
    result_free(whole);
}

TEST(the_shards_merge_to_the_run_of_one_process)
{
    assert_merges_to_the_whole(RUN);
    assert_merges_to_the_whole((Model){0, 400, 10, .delay_s = 0.01, .stall_at_s = 8, .stall_s = 3});
    assert_merges_to_the_whole((Model){10, 10, 300, .delay_s = 0.001, .jitter = 0.3});
}

static void assert_named(Result **results, size_t count, const char *fault, uint64_t scheduled)
{
    json_t *faults = json_array();
    Result *merged = merge(results, count, faults);
    assert_int_equal(json_array_size(faults), 1);
    assert_false(merged->verdict.valid);
    assert_contains(merged->verdict.message, fault);
    assert_int_equal(merged->scheduled, scheduled);
    assert_false(merge_is_shard(merged));
    json_decref(faults);
    result_free(merged);
}

TEST(a_missing_or_repeated_shard_is_named)
{
    Result *results[SHARDS + 1];
    make_shards(RUN, results);
    result_free(results[2]);
    assert_named(results, 2, "shard 2 of 3 is missing", 400);

    Model again = RUN;
    again.shard_count = SHARDS;
    make_shards(RUN, results);
    results[3] = model_run(again);
    assert_named(results, 4, "shard 0 is repeated: d is left out", 600);
}

TEST(a_foreign_file_is_named_wherever_it_stands)
{
    const Model strangers[] = {
        RUN, {200, 200, 6, .shard_count = SHARDS}, {100, 100, 6, .shard_count = 4}};
    for (size_t i = 0; i < COUNT_OF(strangers); i++) {
        Result *results[SHARDS + 1];
        results[0] = model_run(strangers[i]);
        make_shards(RUN, results + 1);
        assert_named(results, 4, "a is foreign", 600);
    }
}

TEST(a_shard_that_was_out_of_step_is_named)
{
    Result *results[SHARDS];
    make_shards(RUN, results);
    results[1]->start_unix_ns += NS_PER_S;
    assert_named(results, SHARDS, "shard 1 (b) was late", 600);
    make_shards(RUN, results);
    results[0]->start_unix_ns -= 86400 * NS_PER_S;
    assert_named(results, SHARDS, "shard 0 (a) was early", 600);
    make_shards(RUN, results);
    results[2]->interrupted = true;
    assert_named(results, SHARDS, "shard 2 (c) was interrupted", 600);
}

TEST(a_shard_that_could_not_connect_is_named)
{
    Result *results[SHARDS];
    make_shards(RUN, results);
    result_free(results[1]);
    results[1] = simulate(
        &(Scenario){.load = {.rate = 100, .duration_s = 6, .shard_index = 1, .shard_count = SHARDS},
                    .server.backends = {{.refuses = true}}},
        NULL);
    assert_named(results, SHARDS, "shard 1 (b) sent no load: connection refused", 400);
}

TEST(a_server_that_every_shard_watched_is_charged_once)
{
    Result *results[SHARDS];
    make_shards((Model){100, 100, 6, .delay_s = 0.001}, results);
    for (size_t i = 0; i < SHARDS; i++)
        results[i]->server = (ServerCost){true, 6000, 30, 1e6, NULL, NULL};
    json_t *faults = json_array();
    Result *merged = merge(results, SHARDS, faults);
    assert_near(merged->server.cpu_usec, 6000, 0);
    assert_near(merged->server.cpu_per_req_us, 10, 1e-9);
    json_decref(faults);
    result_free(merged);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_shards_merge_to_the_run_of_one_process),
        cmocka_unit_test(a_missing_or_repeated_shard_is_named),
        cmocka_unit_test(a_foreign_file_is_named_wherever_it_stands),
        cmocka_unit_test(a_shard_that_was_out_of_step_is_named),
        cmocka_unit_test(a_shard_that_could_not_connect_is_named),
        cmocka_unit_test(a_server_that_every_shard_watched_is_charged_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
