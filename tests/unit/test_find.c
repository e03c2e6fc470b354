/* `find` against simulated servers whose capacity is known. */
#include "unit.h"

#include "modelled_run.h"
#include "run/finder.h"

enum { CAPACITY = 300, FIRST_RATE = 100, STEP_S = 5, SEEDS = 3, P99_GATE_MS = 1000 };

/* Each of these serves 300 requests a second. */

static Scenario one_bottleneck(Variation variation)
{
    return (Scenario){.server.backends = {{3, 0.01, variation}}};
}

/* A fifth of the requests go to an entry that serves 60 a second. */
static Scenario one_saturated_entry(Variation variation)
{
    return (Scenario){
        .load.minor_percent = 20,
        .server = {{{.service_s = 0.002}, {1, 1.0 / 60, variation}}, 2, ROUTE_BY_ENTRY}};
}

/* A third of the requests go to a backend that serves 100 a second. */
static Scenario one_saturated_backend(Variation variation)
{
    return (Scenario){
        .server = {{{4, 0.01, variation}, {4, 0.01, variation}, {1, 0.01, variation}}, 3}};
}

static Scenario shedding(Variation variation)
{
    return (Scenario){.server.backends = {{3, 0.01, variation, .shed_after_s = 0.1}}};
}

static void assert_long_run_holds(Scenario scenario, double rate, const Gates *gates)
{
    scenario.load.rate = rate;
    scenario.load.duration_s = 10 * STEP_S;
    Result *result = simulate(&scenario, NULL);
    GateReport report = gates_judge(gates, result);
    const GateCheck *failure = gate_report_failure(&report);
    if (!result->verdict.valid || failure)
        fail_msg("seed %u, %g a second: %s", (unsigned)scenario.seed, rate,
                 failure ? failure->detail : result->verdict.message);
    gate_report_free(&report);
    result_free(result);
}

static void assert_capacity_is_found(Scenario scenario)
{
    Gates gates[2] = {0};
    gates_add_p99(&gates[1], P99_GATE_MS * NS_PER_MS);
    scenario.load.rate = FIRST_RATE;
    scenario.load.duration_s = STEP_S;
    for (size_t i = 0; i < COUNT_OF(gates); i++) {
        SearchAnswer answer = simulate_find(&scenario, &gates[i]);
        assert_near(answer.max_rate, CAPACITY, 0.05);
        assert_true(answer.confirmed);
        bool sheds = scenario.server.backends->shed_after_s > 0;
        assert_true(answer.limit == LIMIT_SERVER || (sheds && answer.limit == LIMIT_ERRORS));
        assert_long_run_holds(scenario, answer.max_rate, &gates[i]);
    }
    gates_free(&gates[1]);
}

static void assert_found_for_all_seeds(Scenario (*make)(Variation))
{
    assert_capacity_is_found(make(VARIATION_NONE));
    Scenario varied = make(VARIATION_UNIFORM);
    for (varied.seed = 1; varied.seed <= SEEDS; varied.seed++)
        assert_capacity_is_found(varied);
}

TEST(one_bottleneck_is_found)
{
    assert_found_for_all_seeds(one_bottleneck);
}

TEST(one_saturated_entry_is_found)
{
    assert_found_for_all_seeds(one_saturated_entry);
}

TEST(one_saturated_backend_is_found)
{
    assert_found_for_all_seeds(one_saturated_backend);
}

TEST(the_rate_at_which_a_server_sheds_is_found)
{
    assert_found_for_all_seeds(shedding);
}

/* Of the latest search. It lasts until the next. */
static FindReport report;

static int forget_search(__attribute__((unused)) void **state)
{
    finder_free_report(&report);
    memset(&report, 0, sizeof report);
    return 0;
}

static void search(Scenario scenario, int64_t p99_ms)
{
    forget_search(NULL);
    Gates gates = {0};
    gates_add_p99(&gates, p99_ms * NS_PER_MS);
    simulate_find_steps(&scenario, &gates, &report);
    gates_free(&gates);
}

static void assert_concludes(const char *words)
{
    Buffer json = {0};
    find_json(&json, &report);
    assert_contains(buffer_text(&json), words);
    buffer_free(&json);
}

TEST(a_valid_step_with_a_growing_backlog_does_not_hold)
{
    search((Scenario){.load = {104, .duration_s = 2, .connections = 40},
                      .server.backends = {{1, 0.01}}},
           5000);
    assert_true(report.steps[0].result->verdict.valid);
    assert_false(report.steps[0].outcome.passed);
    assert_near(report.answer.max_rate, 100, SEARCH_PRECISION);
}

TEST(a_given_pool_is_not_called_the_servers_limit)
{
    Scenario scenario = {.load = {100, .duration_s = STEP_S, .connections = 20},
                         .server.backends = {{50, 0.2}}};
    search(scenario, 1000);
    assert_near(report.answer.max_rate, 100, 0.05);
    assert_int_equal(report.answer.limit, LIMIT_CONNECTIONS);
    assert_concludes("raise -c");

    scenario.load.connections = 0;
    search(scenario, 1000);
    assert_near(report.answer.max_rate, 250, 0.05);
    assert_int_equal(report.answer.limit, LIMIT_SERVER);
}

TEST(the_generators_limit_is_not_called_the_servers)
{
    search((Scenario){.load = {300, .duration_s = 2}, .machine.send_s = 0.01}, 50);
    assert_near(report.answer.max_rate, 100, 0.05);
    assert_int_equal(report.answer.limit, LIMIT_GENERATOR);
    assert_concludes("not the server's");
}

TEST(a_lost_step_ends_after_a_quarter)
{
    search((Scenario){.load = {20, .duration_s = 6}, .server.extra_s = 0.05}, 10);
    assert_true(isnan(report.answer.max_rate));
    assert_int_equal(report.answer.limit, LIMIT_SERVER);
    /* The last step confirms, and is four times as long. */
    for (unsigned i = 0; i < report.step_count; i++)
        assert_near((double)report.steps[i].result->duration_ns / NS_PER_S,
                    i + 1 < report.step_count ? 1.5 : 6, 0.01);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_bottleneck_is_found),
        cmocka_unit_test(one_saturated_entry_is_found),
        cmocka_unit_test(one_saturated_backend_is_found),
        cmocka_unit_test(the_rate_at_which_a_server_sheds_is_found),
        cmocka_unit_test(a_valid_step_with_a_growing_backlog_does_not_hold),
        cmocka_unit_test(a_given_pool_is_not_called_the_servers_limit),
        cmocka_unit_test(the_generators_limit_is_not_called_the_servers),
        cmocka_unit_test(a_lost_step_ends_after_a_quarter),
    };
    return cmocka_run_group_tests(tests, NULL, forget_search);
}
