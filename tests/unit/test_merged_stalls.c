/* How the stalls that shards saw count in their merged verdict, in virtual time. */
#include "unit.h"

#include "analysis/stall.h"
#include "judged_run.h"

/* A closed loop of 10 s with one connection for each shard, against these servers. */
static void merge_against(const ServerModel *servers, unsigned count)
{
    Shard *shards = memory_new(count, sizeof *shards);
    for (unsigned i = 0; i < count; i++) {
        Scenario scenario = {.load = {.connections = count,
                                      .duration_s = 10,
                                      .shard_index = i,
                                      .shard_count = count},
                             .server = servers[i]};
        shards[i] = (Shard){.name = "shard", .result = simulate(&scenario, NULL)};
    }
    json_t *faults = json_array();
    forget_run(NULL);
    result = merge_shards(shards, count, faults);
    json_decref(faults);
    for (unsigned i = 0; i < count; i++)
        result_free((Result *)shards[i].result);
    free(shards);
}

static ServerModel stalling(double at_s, double length_s)
{
    return (ServerModel){.extra_s = 0.02, .stalls = {{at_s, length_s}}};
}

TEST(a_stall_that_every_shard_saw_counts_once)
{
    ServerModel server = stalling(4, 0.4);
    merge_against((ServerModel[]){server, server, server}, 3);
    assert_status(result, VERDICT_HELD);
    assert_near(stall_measure(result).inside_us, 0.42e6, 0.05);
    server = stalling(9.7, 3);
    merge_against((ServerModel[]){server, server, server}, 3);
    assert_near(stall_measure(result).inside_us, 0.3e6, 0.1);
    server = stalling(4, 1);
    merge_against((ServerModel[]){server, server, server}, 3);
    assert_status(result, VERDICT_OVERLOADED);
    assert_survives_saving(result, "1%");
}

TEST(a_shard_with_a_slow_server_does_not_hide_anothers_stall)
{
    merge_against((ServerModel[]){{.extra_s = 0.02}, stalling(4, 3)}, 2);
    assert_status(result, VERDICT_OVERLOADED);
    merge_against((ServerModel[]){{.extra_s = 0.3}, stalling(4, 3)}, 2);
    assert_status(result, VERDICT_OVERLOADED);
}

TEST(a_stall_that_one_shard_saw_counts_by_that_shards_share)
{
    ServerModel sound = {.extra_s = 0.02};
    merge_against((ServerModel[]){sound, sound, stalling(4, 1), sound}, 4);
    assert_status(result, VERDICT_HELD);
    assert_survives_saving(result, "1%");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stall_that_every_shard_saw_counts_once),
        cmocka_unit_test(a_shard_with_a_slow_server_does_not_hide_anothers_stall),
        cmocka_unit_test(a_stall_that_one_shard_saw_counts_by_that_shards_share),
    };
    return cmocka_run_group_tests(tests, NULL, forget_run);
}
