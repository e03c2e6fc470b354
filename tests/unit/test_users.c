/* When the engine sends a user's steps and how it books their journeys, exact in virtual time. */
#include "unit.h"

#include "base/random.h"
#include "modelled_run.h"

#define THREE_STEPS "### a\nGET /a\n\n### b\nGET /b\n\n### c\nGET /c\n"
#define THINKS_A_SECOND "### a\nGET /a\n\n### b\n# @think 1s\nGET /b\n"
#define HALF_GO_ELSEWHERE                                                                          \
    "### a\n# @chance 50%\nGET http://other/a\nX-Id: {SEQ:0}\n\n### b\nGET /b\n"

/* Of the latest run, until the next. */
static Result *result;

static int forget_run(__attribute__((unused)) void **state)
{
    result_free(result);
    return 0;
}

static void run(Scenario scenario)
{
    forget_run(NULL);
    result = simulate(&scenario, NULL);
}

static uint64_t journeys(JourneyEnd end)
{
    return result->journeys.tally.ends[end];
}

static uint64_t requests(Outcome outcome)
{
    return result->tally.counts.outcomes[outcome];
}

static void assert_near_ms(const Histogram *times, double percent, double expected_ms)
{
    double actual_ms = histogram_percentile_us(times, percent) / 1000;
    if (!(fabs(actual_ms - expected_ms) <= 0.002 * expected_ms + 0.05))
        fail_msg("p%g is %g ms, not %g", percent, actual_ms, expected_ms);
}

TEST(users_arrive_on_the_schedule_however_slow_the_server)
{
    run((Scenario){.load = {.journey = THREE_STEPS, .rate = 100, .duration_s = 2},
                   .server = {.extra_s = 0.9}});
    assert_int_equal(result->journeys.scheduled, 200);
    assert_int_equal(journeys(JOURNEY_COMPLETED), 200);
    assert_int_equal(requests(OUTCOME_OK), 600);
    assert_near_ms(&result->journeys.tally.completed, 100, 2700);
}

TEST(think_time_is_in_no_latency_and_does_not_outlast_the_run)
{
    run((Scenario){.load = {.journey = THINKS_A_SECOND, .rate = 10, .duration_s = 3},
                   .server = {.extra_s = 0.05}});
    assert_int_equal(journeys(JOURNEY_COMPLETED), 20);
    assert_int_equal(journeys(JOURNEY_UNFINISHED), 10);
    assert_int_equal(requests(OUTCOME_OK), 50);
    assert_near_ms(&result->tally.latency, 100, 50);
    assert_near_ms(&result->journeys.tally.completed, 100, 100);
}

TEST(a_count_of_journeys_runs_each_to_its_end)
{
    for (unsigned users = 0; users <= 4; users += 4) {
        run((Scenario){.load = {.journey = THINKS_A_SECOND,
                                .rate = users ? 0 : 50,
                                .users = users,
                                .connections = 4,
                                .threads = 2,
                                .requests = 10},
                       .server = {.extra_s = 0.01}});
        assert_int_equal(journeys(JOURNEY_COMPLETED), 10);
        assert_int_equal(result->scheduled, 20);
    }
}

TEST(a_step_that_waits_for_a_connection_is_timed_from_when_it_was_due)
{
    run((Scenario){.load = {.journey = THREE_STEPS, .users = 4, .connections = 1, .duration_s = 2},
                   .server = {.extra_s = 0.01}});
    assert_near_ms(&result->tally.latency, 50, 40);
    assert_near_ms(&result->tally.queue, 50, 30);
}

TEST(a_generator_that_pauses_in_a_think_time_owns_up_to_it)
{
    run((Scenario){
        .load = {.journey = THINKS_A_SECOND, .users = 1, .connections = 1, .requests = 1},
        .server = {.extra_s = 0.1},
        .machine = {.pauses = {{1, 0.6}}}});
    assert_near_ms(&result->entries[1].tally.lag, 100, 500);
    assert_near_ms(&result->entries[1].tally.latency, 100, 600);
}

TEST(a_failed_step_ends_its_journey)
{
    run((Scenario){.load = {.journey = THREE_STEPS, .rate = 200, .duration_s = 2},
                   .server = {.backends = {{.error_share = 0.2}}}});
    assert_int_equal(journeys(JOURNEY_FAILED), requests(OUTCOME_BAD_RESPONSE));
    assert_true(journeys(JOURNEY_FAILED) > 100);
    for (unsigned i = 1; i < 3; i++)
        assert_int_equal(counts_total(&result->entries[i].tally.counts),
                         result->entries[i - 1].tally.counts.outcomes[OUTCOME_OK]);
}

TEST(a_stalled_origin_holds_up_no_other)
{
    run((Scenario){
        .load = {.journey = HALF_GO_ELSEWHERE, .rate = 200, .duration_s = 3, .connections = 4},
        .server = {.routing = ROUTE_BY_ADDRESS,
                   .backend_count = 2,
                   .backends = {{.service_s = 0.001}, {.service_s = 20}}}});
    const Tally *own = &result->entries[1].tally;
    assert_true(own->counts.outcomes[OUTCOME_OK] > 250);
    assert_near_ms(&own->latency, 95, 1);
    assert_true(requests(OUTCOME_UNSENT) > 250);
    assert_false(result->verdict.valid);
}

TEST(users_with_their_own_connections_pay_for_one_handshake_each)
{
    run((Scenario){
        .load = {.journey = THREE_STEPS, .rate = 50, .duration_s = 1, .own_connections = true},
        .network = {.delay_s = 0.01}});
    assert_int_equal(result->connections.addresses[0].connects, 50);
    assert_near_ms(&result->entries[0].tally.latency, 50, 40);
    assert_near_ms(&result->entries[2].tally.latency, 100, 20);
}

TEST(users_who_think_past_the_end_keep_their_connections_until_then)
{
    run((Scenario){.load = {.journey = "GET /a\n\n###\n# @think 1m\nGET /b\n",
                            .rate = 50,
                            .duration_s = 2,
                            .own_connections = true}});
    assert_int_equal(journeys(JOURNEY_UNFINISHED), 100);
    assert_int_equal(result->connections.peak, 100);
}

TEST(users_who_visit_two_origins_in_opposite_orders_do_not_wait_for_each_other)
{
    run((Scenario){.load = {.journey = HALF_GO_ELSEWHERE "\n### c\nGET http://other/c\n",
                            .rate = 200,
                            .requests = 100,
                            .connections = 2,
                            .own_connections = true},
                   .server = {.routing = ROUTE_BY_ADDRESS, .backend_count = 2, .extra_s = 0.05},
                   .machine = {.interrupt_at_s = 60}});
    assert_int_equal(journeys(JOURNEY_COMPLETED), 100);
}

TEST(users_do_not_spin_while_the_server_is_down)
{
    run((Scenario){
        .load = {.journey = THREE_STEPS, .users = 10, .connections = 10, .duration_s = 4},
        .server = {.extra_s = 0.1, .outage = {1, INFINITY}}});
    assert_in_range(journeys(JOURNEY_FAILED), 10, 200);
    assert_false(result->verdict.valid);
}

TEST(a_count_of_journeys_ends_when_the_server_stays_down)
{
    run((Scenario){.load = {.journey = THREE_STEPS,
                            .users = 2,
                            .connections = 2,
                            .requests = 1000000,
                            .timeout_s = 2},
                   .server = {.extra_s = 0.1, .outage = {1, INFINITY}}});
    assert_int_equal(result->journeys.scheduled, 1000000);
    assert_true(result->duration_ns < 10 * NS_PER_S);
}

static Scenario draw_scenario(uint64_t seed)
{
    static const char *const JOURNEYS[] = {THREE_STEPS, THINKS_A_SECOND, HALF_GO_ELSEWHERE};
    uint64_t bits = random_at(seed, 0);
    bool is_closed = bits & 1, is_counted = bits & 2;
    return (Scenario){
        .seed = seed,
        .load = {.journey = JOURNEYS[(bits >> 32) % 3],
                 .users = is_closed ? 6 : 0,
                 .rate = is_closed ? 0 : 80,
                 .requests = is_counted ? 60 : 0,
                 .duration_s = is_counted && bits & 4 ? 0 : 2,
                 .warmup_s = bits & 8 ? 0.5 : 0,
                 .connections = is_closed || bits & 16 ? 6 : 0,
                 .threads = bits & 32 ? 3 : 1,
                 .own_connections = bits & 64,
                 .depth = bits & 128 ? 3 : 1,
                 .deadline_s = bits & 256 ? 0.3 : 0,
                 .deadline_abort = bits & 512,
                 .timeout_s = 1,
                 .requests_per_connection = bits & 1024 ? 2 : 0},
        .server = {.routing = ROUTE_BY_ADDRESS,
                   .backend_count = 2,
                   .backends = {{.workers = 2, .service_s = bits & 2048 ? 0.04 : 0.004},
                                {.service_s = 0.02, .refuses = (bits & 12288) == 0}},
                   .stalls = {{0.7, bits & 16384 ? 1.5 : 0}},
                   .outage = {1, bits & 32768 ? 0.4 : 0},
                   .drop_share = bits & 65536 ? 0.05 : 0},
        .machine = {.interrupt_at_s = (bits >> 17 & 3) == 0 ? 0.9 : 0}};
}

TEST(every_journey_and_step_has_exactly_one_end)
{
    for (uint64_t seed = 0; seed < 400; seed++) {
        run(draw_scenario(seed));
        uint64_t by_entry = 0;
        for (unsigned i = 0; i < result->entry_count; i++)
            by_entry += counts_total(&result->entries[i].tally.counts);
        assert_int_equal(by_entry, result->scheduled);
        assert_int_equal(journey_tally_total(&result->journeys.tally), result->journeys.scheduled);
        assert_true(result->duration_ns < 60 * NS_PER_S);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(users_arrive_on_the_schedule_however_slow_the_server),
        cmocka_unit_test(think_time_is_in_no_latency_and_does_not_outlast_the_run),
        cmocka_unit_test(a_count_of_journeys_runs_each_to_its_end),
        cmocka_unit_test(a_step_that_waits_for_a_connection_is_timed_from_when_it_was_due),
        cmocka_unit_test(a_generator_that_pauses_in_a_think_time_owns_up_to_it),
        cmocka_unit_test(a_failed_step_ends_its_journey),
        cmocka_unit_test(a_stalled_origin_holds_up_no_other),
        cmocka_unit_test(users_with_their_own_connections_pay_for_one_handshake_each),
        cmocka_unit_test(users_who_think_past_the_end_keep_their_connections_until_then),
        cmocka_unit_test(users_who_visit_two_origins_in_opposite_orders_do_not_wait_for_each_other),
        cmocka_unit_test(users_do_not_spin_while_the_server_is_down),
        cmocka_unit_test(a_count_of_journeys_ends_when_the_server_stays_down),
        cmocka_unit_test(every_journey_and_step_has_exactly_one_end),
    };
    return cmocka_run_group_tests(tests, NULL, forget_run);
}
