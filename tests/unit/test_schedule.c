#include "unit.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/random.h"
#include "load/schedule.h"

static Plan paced(double rate_start, double rate_end, double duration_s)
{
    return (Plan){.rate_start = rate_start,
                  .rate_end = rate_end,
                  .duration_ns = llround(duration_s * 1e9),
                  .shard_count = 1};
}

static uint64_t count_in_window(Plan plan)
{
    Schedule schedule = schedule_make(&plan);
    Lane all;
    lane_init(&all, &schedule, 0, 1, 1);
    return lane_count_before(&all, NEVER_NS, UINT64_MAX) - lane_count_before(&all, 0, UINT64_MAX);
}

TEST(a_run_has_exactly_the_requests_due_before_its_end)
{
    assert_int_equal(count_in_window(paced(1, 1, 5)), 5);
    assert_int_equal(count_in_window(paced(0.5, 0.5, 4)), 2);
    assert_int_equal(count_in_window(paced(0.1, 0.1, 30)), 3);
    assert_int_equal(count_in_window(paced(3, 3, 1.5)), 5);
    assert_int_equal(count_in_window(paced(1e8, 1e8, 86400 * 30)), UINT64_C(259200000000000));
    assert_int_equal(count_in_window(paced(0, 1000, 10)), 5000);
    assert_int_equal(count_in_window(paced(1000, 0, 10)), 5000);
    Plan plan = paced(7, 7, 3);
    plan.warmup_ns = 1234567890;
    assert_int_equal(count_in_window(plan), 21);
    plan.requests = 10;
    assert_int_equal(count_in_window(plan), 10);
    plan.poisson = true;
    plan.duration_ns = 0;
    assert_int_equal(count_in_window(plan), 10);
}

TEST(a_ramp_follows_its_line)
{
    Plan plan = paced(100, 1100, 10);
    Schedule schedule = schedule_make(&plan);
    Lane all;
    lane_init(&all, &schedule, 0, 1, 1);
    for (int64_t second = 0; second < 10; second++) {
        uint64_t due = lane_count_before(&all, (second + 1) * NS_PER_S, UINT64_MAX);
        assert_int_equal(due, 150 + 100 * second);
        lane_take(&all, due);
    }
}

/* Marks a lane's requests in `due_ns`, by their numbers. */
static void walk(Lane lane, int64_t *due_ns)
{
    uint64_t count = lane_count_before(&lane, NEVER_NS, UINT64_MAX);
    for (; lane.next_due_ns != NEVER_NS; lane_take(&lane, 1)) {
        assert_int_equal(due_ns[lane.next_index], -1);
        due_ns[lane.next_index] = lane.next_due_ns;
    }
    assert_int_equal(lane.taken, count);
}

TEST(threads_and_shards_share_one_schedule)
{
    for (uint64_t seed = 3, round = 0; round < 60; round++) {
        Plan plan = paced(500, round % 3 ? 500 : 50, 1);
        plan.poisson = round % 2;
        plan.seed = round;
        Schedule whole = schedule_make(&plan);
        int64_t *due_ns = memset(memory_new(whole.end_index, sizeof(int64_t)), 0xff,
                                 whole.end_index * sizeof(int64_t));
        plan.shard_count = 1 + (uint32_t)(random_next(&seed) % 4);
        uint32_t threads = 1 + (uint32_t)(random_next(&seed) % 9),
                 connections = threads + (uint32_t)(random_next(&seed) % 20);
        for (; plan.shard_index < plan.shard_count; plan.shard_index++) {
            Schedule schedule = schedule_make(&plan);
            for (uint32_t thread = 0; thread < threads; thread++) {
                Lane lane;
                lane_init(&lane, &schedule, thread, threads, connections);
                walk(lane, due_ns);
            }
        }
        Lane all;
        for (lane_init(&all, &whole, 0, 1, 1); all.next_due_ns != NEVER_NS; lane_take(&all, 1))
            assert_int_equal(due_ns[all.taken], all.next_due_ns);
        free(due_ns);
    }
}

TEST(poisson_sums_of_gaps_vary_as_they_should_at_every_scale)
{
    enum { SAMPLES = 4000 };
    for (uint64_t gaps = 1; gaps < 1000000; gaps *= 7) {
        Poisson poisson = {.seed = gaps};
        double previous = 0, mean = 0, variance = 0;
        for (uint64_t i = 1; i <= SAMPLES; i++) {
            double position = poisson_position(&poisson, i * gaps);
            assert_true(position >= previous);
            double deviation = (position - previous - (double)gaps) / sqrt((double)gaps);
            mean += deviation / SAMPLES;
            variance += deviation * deviation / SAMPLES;
            previous = position;
        }
        assert_true(fabs(mean) < 0.06 && fabs(variance - 1) < 0.15);
        assert_true(poisson_position(&(Poisson){.seed = gaps}, SAMPLES * gaps) == previous);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_run_has_exactly_the_requests_due_before_its_end),
        cmocka_unit_test(a_ramp_follows_its_line),
        cmocka_unit_test(threads_and_shards_share_one_schedule),
        cmocka_unit_test(poisson_sums_of_gaps_vary_as_they_should_at_every_scale)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
