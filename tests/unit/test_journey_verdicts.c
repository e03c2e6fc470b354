/*
 * How journeys are judged, against servers of known capacity in virtual time.
 * `test_journey_verdicts SEEDS` tries more seeds.
 */
#include "unit.h"

#include <stdio.h>

#include "analysis/compare.h"
#include "judged_run.h"
#include "run/finder.h"

/* With ROUTE_BY_ENTRY, the step on /minor goes to the second backend. */
#define THREE_STEPS "### a\nGET /a\n\n### b\nGET /b\n\n### c\nGET /minor\n"
#define THINKING "### a\nGET /a\n\n### b\n# @think 1s\nGET /b\n\n### c\n# @think 1s\nGET /minor\n"
#define TEN_STEPS "### a\n# @repeat 9\nGET /a\n\n### b\nGET /minor\n"

static ServerModel with_last_step(Backend last)
{
    return (ServerModel){
        .backends = {{.service_s = 0.001}, last}, .backend_count = 2, .routing = ROUTE_BY_ENTRY};
}

TEST(the_rates_count_journeys_and_a_slow_but_steady_server_holds)
{
    run((Scenario){.load = {.journey = THREE_STEPS, .rate = 50, .duration_s = 5},
                   .server = {.extra_s = 1}});
    assert_status(result, VERDICT_HELD);
    assert_true(result->target_rate == 50 && result->achieved_rate == 50);
    assert_contains(result->verdict.message, "50 journeys/s");
    assert_true(passes(result, "journey.p95=3.1s"));
    assert_false(passes(result, "journey.p95=2.9s"));
    assert_survives_saving(result, "journey.p95=3.1s");
}

TEST(a_slow_step_that_comes_late_in_the_run_is_no_backlog_and_no_stall)
{
    Scenario scenario = {.load = {.journey = THINKING, .rate = 50, .duration_s = 5},
                         .server = with_last_step((Backend){.service_s = 1.5})};
    run(scenario);
    assert_status(result, VERDICT_HELD);
    assert_true(result->rate_ratio == 1);
    scenario.load =
        (LoadModel){.journey = THINKING, .users = 20, .connections = 20, .duration_s = 8};
    run(scenario);
    assert_status(result, VERDICT_HELD);
}

TEST(a_server_just_short_of_the_load_does_not_hide_behind_the_steps_that_it_delays)
{
    run((Scenario){.load = {.journey = THREE_STEPS, .rate = 100, .duration_s = 10},
                   .server = server_of(280)});
    assert_status(result, VERDICT_OVERLOADED);
    assert_in_range(result->achieved_rate, 85, 94);
    run((Scenario){.load = {.journey = THREE_STEPS, .rate = 100, .duration_s = 10},
                   .server = server_of(320)});
    assert_status(result, VERDICT_HELD);
}

TEST(the_steps_that_pass_dilute_no_error_rate)
{
    for (unsigned users = 0; users <= 5; users += 5) {
        run((Scenario){.load = {.journey = TEN_STEPS,
                                .rate = users ? 0 : 100,
                                .users = users,
                                .connections = 5,
                                .duration_s = users ? 1 : 5},
                       .server =
                           with_last_step((Backend){.service_s = 0.001, .error_share = 0.08})});
        assert_true(counts_error_rate(&result->tally.counts) < 0.01);
        assert_status(result, VERDICT_FAILING);
        assert_false(meets(result, "2%"));
        assert_true(meets(result, "12%"));
        assert_false(meets(result, "journey.p95=1h"));
        assert_true(meets(result, "journey.p80=1s"));
    }
}

TEST(unfinished_journeys_dilute_no_error_rate)
{
    run((Scenario){.load = {.journey = THINKING, .rate = 500, .duration_s = 2.5},
                   .server = with_last_step((Backend){.error_share = 0.04})});
    assert_true(result->journeys.tally.ends[JOURNEY_FAILED] < result->journeys.scheduled / 70);
    assert_false(meets(result, "2%"));
}

TEST(a_server_too_slow_for_anyone_to_reach_its_broken_step_does_not_hold)
{
    Scenario scenario = {.load = {.journey = THINKING, .rate = 50, .duration_s = 3},
                         .server = with_last_step((Backend){.error_share = 1})};
    run(scenario);
    assert_status(result, VERDICT_FAILING);
    scenario.server.backends[0].service_s = 0.6;
    run(scenario);
    assert_status(result, VERDICT_NOT_MEASURED);
    assert_contains(result->verdict.message, "'c'");
    assert_false(passes(result, "p99=1s"));
}

TEST(journeys_that_end_after_the_window_add_nothing_to_a_closed_loops_rate)
{
    for (unsigned step_ms = 900; step_ms <= 1100; step_ms += 200) {
        run((Scenario){
            .load = {.journey = THREE_STEPS, .users = 10, .connections = 10, .duration_s = 10},
            .server = {.extra_s = step_ms / 1e3}});
        assert_int_equal(result->journeys.tally.ends[JOURNEY_COMPLETED], 40);
        assert_near(result_journeys_per_sec(result), 10 / (3 * step_ms / 1e3), 0.01);
    }
}

TEST(a_step_that_falls_due_after_the_last_journey_began_is_tested_too)
{
    Scenario scenario = {.load = {.journey = THINKING, .rate = 100, .requests = 150},
                         .server = with_last_step((Backend){.workers = 1, .service_s = 0.02})};
    run(scenario);
    assert_status(result, VERDICT_OVERLOADED);
    assert_near(result->achieved_rate, 50, 0.1);
    assert_survives_saving(result, "1%");
    scenario.server.backends[1].workers = 3;
    run(scenario);
    assert_status(result, VERDICT_HELD);
}

TEST(a_few_journeys_that_wait_for_connections_do_not_hold)
{
    run((Scenario){.load = {.journey = THINKING,
                            .rate = 100,
                            .requests = 10,
                            .connections = 2,
                            .own_connections = true},
                   .server = {.extra_s = 0.001}});
    assert_status(result, VERDICT_NOT_MEASURED);
    assert_int_equal(result->verdict.limit, LIMIT_CONNECTIONS);
}

TEST(journeys_that_a_stop_cut_off_were_not_served)
{
    run((Scenario){.load = {.journey = "### a\nGET /a\n", .rate = 20, .duration_s = 60},
                   .server = {.extra_s = 50},
                   .machine.interrupt_at_s = 1});
    assert_status(result, VERDICT_NOT_MEASURED);
    assert_true(result->rate_ratio == 0);
}

TEST(an_unfinished_journey_counts_only_against_the_times_that_it_has_passed)
{
    JourneyTally tally = {0};
    journey_tally_record(&tally, JOURNEY_UNFINISHED, 10, 1000);
    Statistic p90 = STATISTIC_AT(90), mean = {.kind = STATISTIC_MEAN};
    assert_true(isnan(statistic_judged_journeys_us(p90, &tally)));
    journey_tally_record(&tally, JOURNEY_COMPLETED, 100, 90);
    journey_tally_record(&tally, JOURNEY_COMPLETED, 200, 10);
    assert_true(statistic_judged_journeys_us(p90, &tally) == 100);
    assert_near(statistic_judged_journeys_us(mean, &tally), 110, 1e-9);
    journey_tally_record(&tally, JOURNEY_UNFINISHED, 900, 5);
    assert_true(statistic_judged_journeys_us(p90, &tally) == 200);
    journey_tally_record(&tally, JOURNEY_UNFINISHED, 900, 20);
    assert_true(statistic_judged_journeys_us(p90, &tally) == 900);
    assert_near(statistic_judged_journeys_us(mean, &tally), 268, 1e-9);
    journey_tally_record(&tally, JOURNEY_FAILED, 1, 12);
    assert_true(isinf(statistic_judged_journeys_us(p90, &tally)));
    journey_tally_free(&tally);
}

TEST(thinking_users_hold_on_a_sound_server_and_not_through_a_stall)
{
    Scenario scenario = {
        .load = {.journey = "### a\n# @think 0.5s..3s\nGET /a\n", .users = 200, .duration_s = 10},
        .server = {.extra_s = 0.01}};
    run(scenario);
    assert_status(result, VERDICT_HELD);
    assert_int_equal(result->verdict.limit, LIMIT_NONE);
    scenario.server.stalls[0] = (Spell){4, 2};
    run(scenario);
    assert_status(result, VERDICT_OVERLOADED);
    assert_survives_saving(result, "1%");
}

TEST(users_who_queue_for_connections_are_told_so)
{
    run((Scenario){.load = {.journey = THREE_STEPS, .users = 50, .connections = 2, .duration_s = 2},
                   .server = {.extra_s = 0.01}});
    assert_int_equal(result->verdict.limit, LIMIT_CONNECTIONS);
    run((Scenario){.load = {.journey = THREE_STEPS, .rate = 50, .connections = 4, .duration_s = 5},
                   .server = with_last_step((Backend){.service_s = 0.2})});
    assert_status(result, VERDICT_NOT_MEASURED);
    assert_int_equal(result->verdict.limit, LIMIT_CONNECTIONS);
}

TEST(failing_early_does_not_raise_a_closed_loops_rate_in_a_comparison)
{
    Scenario scenario = {
        .load = {.journey = "### a\nGET /a\n\n### b\nGET /minor\n\n### c\n# @think 1s\nGET /c\n",
                 .users = 50,
                 .duration_s = 10},
        .server = with_last_step((Backend){.service_s = 0.2})};
    Result *before = simulate(&scenario, NULL);
    scenario.server.backends[1].error_share = 0.5;
    run(scenario);
    Side a = {(const Result *[]){before}, 1}, b = {(const Result *[]){result}, 1};
    assert_int_equal(compare_measure(&(Measure){.kind = MEASURE_RATE}, a, b).finding,
                     FINDING_WORSE);
    Measure p99 = {.statistic = {.percent = 99, .of_journeys = true}};
    assert_true(isinf(compare_measure(&p99, a, b).after));
    result_free(before);
}

TEST(find_gives_journeys_a_second_even_if_they_outlast_its_steps)
{
    Gates gates = gates_of("journey.p95=200ms");
    static const char *const FILES[] = {THREE_STEPS, THINKING};
    for (size_t i = 0; i < COUNT_OF(FILES); i++) {
        Scenario scenario = {.load = {.journey = FILES[i], .rate = 10, .duration_s = 1},
                             .server = server_of(150)};
        SearchAnswer answer = simulate_find(&scenario, &gates);
        assert_near(answer.max_rate, 49.5, 0.03);
        assert_int_equal(answer.limit, LIMIT_SERVER);
    }
    gates_free(&gates);
}

TEST(a_stage_answers_for_the_steps_that_fell_due_in_it)
{
    run((Scenario){.load = {.journey = THINKING, .stages = "4s@20,3s@200,12s@20"},
                   .server = server_of(200)});
    assert_status(result->stages[0], VERDICT_HELD);
    assert_status(result->stages[1], VERDICT_OVERLOADED);
    assert_int_equal(result->stages[1]->journeys.scheduled, 600);
    assert_true(isfinite(result->stages[1]->stage.recovery_us));
    assert_survives_saving(result, "stage2:journey.p50=1s");
    run((Scenario){.load = {.journey = THINKING, .stages = "3s@20,3s@100,3s@0,3s@20"},
                   .server = with_last_step((Backend){.service_s = 0.8})});
    assert_status(result, VERDICT_HELD);
    assert_true(result->stages[1]->stage.recovery_us == 0);
    assert_survives_saving(result, "1%");
    run((Scenario){.load = {.journey = TEN_STEPS, .stages = "1s@20,1s@40,5s@20"},
                   .server = with_last_step((Backend){.error_share = 0.2})});
    assert_false(meets(result, "recovery=4s"));
}

TEST(shards_and_intervals_add_up_to_the_runs_journeys)
{
    forget_run(NULL);
    result = run_as_shards((Scenario){.load = {.journey = THINKING, .rate = 30, .duration_s = 5},
                                      .server = with_last_step((Backend){.error_share = 0.5})},
                           3);
    assert_int_equal(result->journeys.scheduled, 150);
    assert_int_equal(result->journeys.tally.ends[JOURNEY_UNFINISHED], 60);
    assert_status(result, VERDICT_FAILING);
    uint64_t began = 0, ended = 0, due = 0;
    for (unsigned i = 0; i < result->timeline.count; i++) {
        began += result->timeline.rows[i].stretch.journeys_due;
        ended += stretch_journeys_ended(&result->timeline.rows[i].stretch);
        due += result->timeline.rows[i].stretch.due;
    }
    assert_int_equal(began, 150);
    assert_int_equal(ended, 150);
    assert_int_equal(due, result->scheduled);
}

/* Three steps with random think times, at about a third of the server's capacity. */
static Scenario healthy_scenario(uint64_t seed, char *file, size_t room)
{
    uint64_t dice = seed;
    double think_s = seed % 4 ? between(&dice, 0.1, 1.5) : 0, rate = between(&dice, 10, 50);
    snprintf(file, room,
             "### a\nGET /a\n\n### b\n# @think %.3fs..%.3fs\nGET /b\n\n### c\nGET /minor\n",
             think_s / 2, think_s);
    Scenario scenario = {
        .seed = seed,
        .load = {.journey = file, .duration_s = 8, .threads = 1 + seed % 2},
        .server = with_last_step((Backend){.service_s = between(&dice, 0.01, 0.3),
                                           .variation = (Variation)(seed % VARIATION_COUNT)})};
    scenario.server.backends[0] = (Backend){2, 0.3 / rate, (Variation)(seed / 5 % VARIATION_COUNT)};
    if (seed % 3) {
        scenario.load.rate = rate;
        scenario.load.poisson = seed % 3 == 1;
    } else {
        scenario.load.connections = scenario.load.users = 4 + (unsigned)(rate * think_s * 0.7);
    }
    return scenario;
}

TEST(a_healthy_server_holds_a_number_of_journeys)
{
    uint64_t misses = 0;
    for (uint64_t seed = 0; seed < seed_count; seed++) {
        char file[200];
        Scenario scenario = healthy_scenario(seed + seed / 2 + 1, file, sizeof file);
        scenario.load.duration_s = 0;
        scenario.load.requests = 10 + seed * 37 % 100;
        run(scenario);
        if (!result->verdict.valid) {
            print_message("seed %d: %s\n", (int)seed, result->verdict.message);
            misses++;
        }
    }
    assert_in_range(misses, 0, seed_count / 200);
}

TEST(a_healthy_server_holds_and_a_worse_one_never_looks_better)
{
    uint64_t misses = 0;
    for (uint64_t seed = 0; seed < seed_count; seed++) {
        char file[200];
        Scenario scenario = healthy_scenario(seed, file, sizeof file);
        run(scenario);
        if (!result->verdict.valid) {
            print_message("seed %d: %s\n", (int)seed, result->verdict.message);
            misses++;
        }
        uint64_t dice = ~seed;
        unsigned fault = (unsigned)between(&dice, 0, 4);
        if (fault < 2)
            scenario.server.backends[fault].error_share = between(&dice, 0.2, 1);
        else if (fault == 2)
            scenario.server.stalls[0] = (Spell){between(&dice, 2, 5), INFINITY};
        else
            scenario.server.outage = (Spell){between(&dice, 1, 5), 2};
        Result *worse = simulate(&scenario, NULL);
        if (worse->verdict.valid || worse->rate_ratio > result->rate_ratio ||
            result_journeys_per_sec(worse) > result_journeys_per_sec(result) ||
            (scenario.load.rate > 0 && (meets(worse, "journey.p95=1h") || meets(worse, "5%"))))
            fail_msg("seed %d: %s", (int)seed, worse->verdict.message);
        result_free(worse);
    }
    assert_in_range(misses, 0, seed_count / 200);
}

int main(int argc, char **argv)
{
    seed_count = argc > 1 ? strtoull(argv[1], NULL, 10) : seed_count;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_rates_count_journeys_and_a_slow_but_steady_server_holds),
        cmocka_unit_test(a_slow_step_that_comes_late_in_the_run_is_no_backlog_and_no_stall),
        cmocka_unit_test(
            a_server_just_short_of_the_load_does_not_hide_behind_the_steps_that_it_delays),
        cmocka_unit_test(the_steps_that_pass_dilute_no_error_rate),
        cmocka_unit_test(unfinished_journeys_dilute_no_error_rate),
        cmocka_unit_test(an_unfinished_journey_counts_only_against_the_times_that_it_has_passed),
        cmocka_unit_test(thinking_users_hold_on_a_sound_server_and_not_through_a_stall),
        cmocka_unit_test(users_who_queue_for_connections_are_told_so),
        cmocka_unit_test(failing_early_does_not_raise_a_closed_loops_rate_in_a_comparison),
        cmocka_unit_test(find_gives_journeys_a_second_even_if_they_outlast_its_steps),
        cmocka_unit_test(a_stage_answers_for_the_steps_that_fell_due_in_it),
        cmocka_unit_test(shards_and_intervals_add_up_to_the_runs_journeys),
        cmocka_unit_test(a_healthy_server_holds_and_a_worse_one_never_looks_better),
        cmocka_unit_test(a_server_too_slow_for_anyone_to_reach_its_broken_step_does_not_hold),
        cmocka_unit_test(journeys_that_end_after_the_window_add_nothing_to_a_closed_loops_rate),
        cmocka_unit_test(a_step_that_falls_due_after_the_last_journey_began_is_tested_too),
        cmocka_unit_test(a_few_journeys_that_wait_for_connections_do_not_hold),
        cmocka_unit_test(journeys_that_a_stop_cut_off_were_not_served),
        cmocka_unit_test(a_healthy_server_holds_a_number_of_journeys),
    };
    return cmocka_run_group_tests(tests, NULL, forget_run);
}
