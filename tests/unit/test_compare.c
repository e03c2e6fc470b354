#include "unit.h"

#include "analysis/compare.h"
#include "modelled_run.h"

enum { MOST_RUNS = 5 };

static const Measure P50 = {MEASURE_LATENCY, {STATISTIC_PERCENTILE, 50}, NULL};
static const Measure P99 = {MEASURE_LATENCY, {STATISTIC_PERCENTILE, 99}, NULL};
static const Measure MEAN = {MEASURE_LATENCY, {STATISTIC_MEAN, 100}, NULL};
static const Measure CPU = {.kind = MEASURE_SERVER_CPU}, ERROR_RATE = {.kind = MEASURE_ERROR_RATE};

/* Compares runs that have nothing but a CPU cost. */
static Change compare_costs(const double *costs, size_t before, size_t after)
{
    static Result results[2 * MOST_RUNS];
    const Result *runs[2 * MOST_RUNS];
    for (size_t i = 0; i < before + after; i++) {
        results[i].server.cpu_per_req_us = costs[i];
        runs[i] = &results[i];
    }
    return compare_measure(&CPU, (Side){runs, before}, (Side){runs + before, after});
}

TEST(the_interval_is_welchs)
{
    /* Logarithms -1, 0, 1 against 0, 1, 2: four degrees of freedom, where t is 2.7764. */
    Change change = compare_costs((double[]){exp(-1), 1, M_E, 1, M_E, exp(2)}, 3, 3);
    assert_near(log1p(change.change), 1, 1e-9);
    assert_near(log1p(change.high), 1 + 2.7764 * sqrt(2.0 / 3), 1e-3);
    /* -1, 1 against a lone 0: one degree, where t is 12.706. */
    change = compare_costs((double[]){exp(-1), M_E, 1}, 2, 1);
    assert_near(log1p(change.high), 12.706 * sqrt(3), 1e-3);
    assert_int_equal(compare_costs((double[]){1, 2}, 1, 1).finding, FINDING_UNKNOWN);
}

/* Of 2,000 comparisons of servers whose starts differ by `deviation`. */
static unsigned count_findings(size_t before, size_t after, double deviation, double factor)
{
    uint64_t seed = 7;
    unsigned findings = 0;
    for (unsigned trial = 0; trial < 2000; trial++) {
        double costs[2 * MOST_RUNS];
        for (size_t i = 0; i < before + after; i++)
            costs[i] = 50 * (i < before ? 1 : factor) * exp(deviation * random_normal(&seed));
        findings += compare_costs(costs, before, after).finding != FINDING_NOISE;
    }
    return findings;
}

TEST(several_runs_raise_a_false_alarm_one_time_in_twenty)
{
    const size_t sides[][2] = {{2, 2}, {3, 3}, {5, 5}, {3, 5}, {5, 1}};
    for (size_t i = 0; i < COUNT_OF(sides); i++)
        assert_in_range(count_findings(sides[i][0], sides[i][1], 0.3, 1), 30, 125);
}

TEST(several_runs_find_a_slowdown)
{
    assert_in_range(count_findings(3, 3, 0.03, 1.2), 1950, 2000);
}

static Finding compare_lone(const Measure *measure, const Result *before, const Result *after)
{
    return compare_measure(measure, (Side){&before, 1}, (Side){&after, 1}).finding;
}

TEST(one_run_a_side_raises_no_more_false_alarms_and_finds_a_slowdown)
{
    enum { TRIALS = 150 };
    const Measure measures[] = {P50, P99, MEAN, ERROR_RATE};
    unsigned alarms[COUNT_OF(measures)] = {0}, found = 0;
    for (uint64_t trial = 0; trial < TRIALS; trial++) {
        Model model = {
            200, 200, 5, .delay_s = 0.0005, .jitter = 0.5, .bad_share = 0.02, .seed = 3 * trial};
        Result *before = model_run(model);
        model.seed++;
        Result *same = model_run(model);
        model.seed++;
        model.delay_s *= 1.2;
        Result *slower = model_run(model);
        for (size_t i = 0; i < COUNT_OF(measures); i++)
            alarms[i] += compare_lone(&measures[i], before, same) != FINDING_NOISE;
        found += compare_lone(&P50, before, slower) == FINDING_WORSE;
        result_free(before);
        result_free(same);
        result_free(slower);
    }
    for (size_t i = 0; i < COUNT_OF(measures); i++)
        assert_in_range(alarms[i], 0, TRIALS / 15);
    assert_in_range(found, TRIALS * 9 / 10, TRIALS);
}

TEST(a_tail_that_one_hiccup_made_is_noise)
{
    Model model = {500, 500, 10, .delay_s = 0.001, .jitter = 0.1, .stall_at_s = 4.2};
    Result *calm = model_run(model);
    model.stall_s = 0.3;
    Result *hit = model_run(model);
    assert_true(measure_value(&P99, hit) > 100 * measure_value(&P99, calm));
    assert_int_equal(compare_lone(&P99, calm, hit), FINDING_NOISE);
    result_free(calm);
    result_free(hit);
}

static bool allows(const char *text, const Result *before, const Result *after)
{
    RegressionLimit limit;
    Error error;
    assert_true(regression_limit_parse(text, &limit, &error));
    Comparison comparison = compare_sides((Side){&before, 1}, (Side){&after, 1}, &limit, 1);
    bool passed = !gate_report_failure(&comparison.gates);
    comparison_free(&comparison);
    regression_limit_free(&limit);
    return passed;
}

TEST(a_limit_fails_only_a_regression_past_share_and_floor)
{
    Model quick = {100, 100, 5, .delay_s = 0.010}, slow = {100, 100, 5, .delay_s = 0.012};
    Result *before = model_run(quick), *after = model_run(slow);
    model_add_entry(before, "read", model_run(quick));
    model_add_entry(after, "read", model_run(quick));
    model_add_entry(before, "write", model_run(quick));
    model_add_entry(after, "write", model_run(slow));
    assert_false(allows("p50=10%", before, after));
    assert_true(allows("p50=10%", after, before));
    assert_true(allows("p50=25%", before, after));
    assert_false(allows("p50=0.1, 1ms", before, after));
    assert_true(allows("p50=10%,3ms", before, after));
    assert_true(allows("read:p99=10%", before, after));
    assert_false(allows("write:p99=10%", before, after));
    assert_false(allows("cpu=10%", before, after));
    result_free(before);
    result_free(after);
}

TEST(failing_quickly_is_no_improvement)
{
    Result *before = model_run((Model){100, 100, 5, .delay_s = 0.01});
    Result *after = model_run((Model){100, 100, 5, .delay_s = 0.001, .bad_share = 1});
    assert_int_equal(compare_lone(&(Measure){.kind = MEASURE_RATE}, before, after), FINDING_WORSE);
    assert_int_equal(compare_lone(&ERROR_RATE, before, after), FINDING_WORSE);
    assert_false(allows("p50=10%", before, after));
    result_free(before);
    result_free(after);
}

TEST(a_malformed_limit_is_refused)
{
    const char *texts[] = {"p50",      "p50=",        "p50=10",   "p50=1ms",
                           "p50=10%,", "p50=10%,big", "a:cpu=1%", "speed=1%"};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        assert_false(regression_limit_parse(texts[i], &(RegressionLimit){0}, &(Error){0}));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_interval_is_welchs),
        cmocka_unit_test(several_runs_raise_a_false_alarm_one_time_in_twenty),
        cmocka_unit_test(several_runs_find_a_slowdown),
        cmocka_unit_test(one_run_a_side_raises_no_more_false_alarms_and_finds_a_slowdown),
        cmocka_unit_test(a_tail_that_one_hiccup_made_is_noise),
        cmocka_unit_test(a_limit_fails_only_a_regression_past_share_and_floor),
        cmocka_unit_test(failing_quickly_is_no_improvement),
        cmocka_unit_test(a_malformed_limit_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
