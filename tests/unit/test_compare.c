#include "unit.h"

#include "analysis/compare.h"
#include "modelled_run.h"

enum { MOST_RUNS = 5 };

static const Measure P50 = {.statistic = {.percent = 50}}, P99 = {.statistic = {.percent = 99}};
static const Measure MEAN = {.statistic = {.kind = STATISTIC_MEAN, .percent = 100}};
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

TEST(the_interval_is_students_on_the_runs_of_a)
{
    /* Logarithms -1, 0, 1 against 0, 1, 2: two degrees of freedom, where t is 4.3027. */
    Change change = compare_costs((double[]){exp(-1), 1, M_E, 1, M_E, exp(2)}, 3, 3);
    assert_near(log1p(change.change), 1, 1e-9);
    assert_near(log1p(change.high), 1 + 4.3027 * sqrt(2.0 / 3), 1e-3);
    assert_int_equal(change.finding, FINDING_INCONCLUSIVE);
    /* -1, 1 against a lone 0: one degree, where t is 12.706. */
    change = compare_costs((double[]){exp(-1), M_E, 1}, 2, 1);
    assert_near(log1p(change.high), 12.706 * sqrt(3), 1e-3);
    assert_int_equal(compare_costs((double[]){1, 2}, 1, 1).finding, FINDING_UNKNOWN);
    /* One wild run of B is no excuse for the others. */
    assert_int_equal(compare_costs((double[]){99, 100, 101, 150, 150, 9000}, 3, 3).finding,
                     FINDING_WORSE);
}

static bool is_alarm(Finding finding)
{
    return finding == FINDING_BETTER || finding == FINDING_WORSE;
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
        findings += is_alarm(compare_costs(costs, before, after).finding);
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
    assert_in_range(count_findings(3, 3, 0.02, 1.2), 1950, 2000);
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
        Model model = {200,
                       200,
                       5,
                       .delay_s = 0.0005,
                       .jitter = 0.5,
                       .bad_share = trial % 2 ? 0.003 : 0,
                       .seed = 3 * trial};
        Result *before = model_run(model);
        model.seed++;
        Result *same = model_run(model);
        model.seed++;
        model.delay_s *= 1.2;
        Result *slower = model_run(model);
        for (size_t i = 0; i < COUNT_OF(measures); i++)
            alarms[i] += is_alarm(compare_lone(&measures[i], before, same));
        found += compare_lone(&P50, before, slower) == FINDING_WORSE;
        result_free(before);
        result_free(same);
        result_free(slower);
    }
    for (size_t i = 0; i < COUNT_OF(measures); i++)
        assert_in_range(alarms[i], 0, TRIALS / 15);
    assert_in_range(found, TRIALS * 9 / 10, TRIALS);
}

typedef enum { PASSED, INCONCLUSIVE, FAILED } Status;

/* The worst status among the checks. */
static Status judge_sides(const char *text, Side before, Side after)
{
    RegressionLimit limit;
    Error error;
    assert_true(regression_limit_parse(text, &limit, &error));
    Comparison comparison = compare_sides(before, after, &limit, 1);
    Status worst = PASSED;
    for (unsigned i = 0; i < comparison.gates.count; i++) {
        const GateCheck *check = &comparison.gates.checks[i];
        Status status = check->passed ? PASSED : check->inconclusive ? INCONCLUSIVE : FAILED;
        worst = status > worst ? status : worst;
    }
    comparison_free(&comparison);
    regression_limit_free(&limit);
    return worst;
}

static Status judge(const char *text, const Result *before, const Result *after)
{
    return judge_sides(text, (Side){&before, 1}, (Side){&after, 1});
}

static bool allows(const char *text, const Result *before, const Result *after)
{
    return judge(text, before, after) == PASSED;
}

TEST(a_pause_in_b_fails_the_gate_and_excuses_no_slowdown)
{
    Model model = {300, 300, 10, .delay_s = 0.005, .jitter = 0.1, .stall_at_s = 4.2};
    Result *calm = model_run(model);
    model.stall_s = 0.4;
    Result *paused = model_run(model);
    model.delay_s *= 1.5;
    Result *both = model_run(model);
    assert_int_equal(compare_lone(&P99, calm, paused), FINDING_WORSE);
    assert_int_equal(judge("p99=10%", calm, paused), FAILED);
    assert_int_equal(judge("p99=10%", calm, both), FAILED);
    assert_int_equal(judge("p50=10%", calm, both), FAILED);
    assert_int_equal(judge("p99=10%", paused, calm), PASSED);
    result_free(calm);
    result_free(paused);
    result_free(both);
}

TEST(a_pause_in_a_lets_no_slower_server_through)
{
    Model model = {300, 300, 10, .delay_s = 0.005, .jitter = 0.1, .stall_at_s = 4.2};
    Model slow = model;
    slow.delay_s *= 1.5;
    Result *calm = model_run(model), *slower = model_run(slow);
    model.stall_s = 0.4;
    Result *paused = model_run(model);
    assert_int_equal(judge("p99=10%", paused, slower), INCONCLUSIVE);
    const Result *before[] = {calm, paused, calm}, *after[] = {slower, calm};
    assert_int_equal(judge_sides("p99=10%", (Side){before, 3}, (Side){after, 1}), INCONCLUSIVE);
    assert_int_equal(judge_sides("p99=10%", (Side){before, 3}, (Side){after + 1, 1}), PASSED);
    result_free(calm);
    result_free(slower);
    result_free(paused);
}

/* Each run of a pool is compared with each of another, so that a few runs make many pairs. */
enum { POOL = 32 };

typedef struct {
    Result *runs[POOL];
} Pool;

static Pool pool_of(Model model, uint64_t seed)
{
    Pool pool;
    for (size_t i = 0; i < POOL; i++) {
        model.seed = seed * POOL + i;
        model.stall_at_s = 0.5 + 0.1 * (double)i;
        pool.runs[i] = model_run(model);
    }
    return pool;
}

static void pool_free(Pool *pool)
{
    for (size_t i = 0; i < POOL; i++)
        result_free(pool->runs[i]);
}

/* The share of pairs that pass, with this many runs on each side. */
static double passing_share(const char *text, const Pool *before, const Pool *after, size_t runs)
{
    RegressionLimit limit;
    assert_true(regression_limit_parse(text, &limit, &(Error){0}));
    double pairs = 0, passed = 0;
    for (size_t a = 0; a + runs <= POOL; a += runs) {
        for (size_t b = 0; b + runs <= POOL; b += runs) {
            Change change = compare_measure(&limit.measure,
                                            (Side){(const Result *const *)before->runs + a, runs},
                                            (Side){(const Result *const *)after->runs + b, runs});
            GateCheck check = regression_limit_check(&limit, &change);
            pairs++;
            passed += check.passed;
            free(check.name);
            free(check.detail);
        }
    }
    return passed / pairs;
}

static const Model STEADY = {500, 500, 5, .delay_s = 0.001, .jitter = 0.2};

TEST(the_gate_passes_a_steady_server_and_never_one_past_twice_the_limit)
{
    Model models[] = {STEADY, STEADY, STEADY, STEADY};
    models[1].delay_s *= 1.21;
    models[2].stall_s = 0.08;
    models[3].bad_share = 0.02;
    Pool before = pool_of(STEADY, 0);
    for (size_t i = 0; i < COUNT_OF(models); i++) {
        Pool after = pool_of(models[i], i + 1);
        for (size_t runs = 1; runs <= 3; runs += 2) {
            double share = passing_share("p99=10%", &before, &after, runs);
            assert_true(i == 0 ? share >= 0.95 : share == 0);
        }
        pool_free(&after);
    }
    pool_free(&before);
}

TEST(runs_too_short_to_tell_do_not_pass_by_luck)
{
    /* The p99 of 300 such requests differs from run to run by more than the limit. */
    Model brief = {60, 60, 5, .delay_s = 0.001, .jitter = 0.6}, slower = brief;
    slower.delay_s *= 1.21;
    Pool before = pool_of(brief, 0), after = pool_of(slower, 1);
    assert_true(passing_share("p99=10%", &before, &after, 1) < 0.1);
    pool_free(&after);
    unsigned inconclusive = 0;
    for (size_t i = 0; i < POOL; i++)
        inconclusive += judge("p99=5%", before.runs[i], before.runs[i]) == INCONCLUSIVE;
    assert_in_range(inconclusive, POOL * 3 / 4, POOL);
    pool_free(&before);
}

TEST(the_slowest_of_a_few_requests_is_not_taken_as_certain)
{
    Result *run = model_run((Model){10, 10, 1, .delay_s = 0.001, .jitter = 0.5});
    assert_true(measure_value_less(&P99, run, 2) < measure_value(&P99, run));
    result_free(run);
}

/* Turns this many of the slowest ok requests into failures that took no time. */
static void fail_the_slowest(Tally *tally, uint64_t count)
{
    Histogram kept = {0};
    uint64_t left = tally->ok_latency.total - count;
    for (uint32_t bucket = 0; kept.total < left; bucket++) {
        uint64_t found = tally->ok_latency.counts[bucket], room = left - kept.total;
        histogram_record(&kept, histogram_bucket_high_us(bucket), found < room ? found : room);
    }
    histogram_free(&tally->ok_latency);
    tally->ok_latency = kept;
    tally->counts.outcomes[OUTCOME_OK] -= count;
    tally->counts.outcomes[OUTCOME_BAD_RESPONSE] += count;
    histogram_clear(&tally->latency);
    histogram_add(&tally->latency, &kept);
    histogram_record(&tally->latency, 1, counts_total(&tally->counts) - left);
}

TEST(no_failure_added_to_b_improves_a_gate)
{
    const char *limits[] = {"p50=10%",  "p90=10%",     "p99=10%",
                            "mean=10%", "max=10%,1ms", "error_rate=1%"};
    Result *before = model_run(STEADY);
    for (unsigned percent = 96; percent <= 120; percent += 4) {
        Model model = STEADY;
        model.delay_s *= percent / 100.0;
        model.seed = percent;
        Result *after = model_run(model);
        Status last[COUNT_OF(limits)] = {PASSED};
        for (uint64_t more = 1; more <= 64; more *= 4) {
            for (size_t i = 0; i < COUNT_OF(limits); i++) {
                Status status = judge(limits[i], before, after);
                assert_true(status >= last[i]);
                last[i] = status;
            }
            fail_the_slowest(&after->tally, more);
        }
        assert_int_equal(judge("p99=10%", before, after), FAILED);
        assert_int_equal(judge("p99=10%", after, before), INCONCLUSIVE);
        result_free(after);
    }
    result_free(before);
}

TEST(an_entrys_failures_are_too_slow_as_well)
{
    Result *before = model_run(STEADY), *after = model_run(STEADY);
    model_add_entry(before, "login", model_run(STEADY));
    model_add_entry(after, "login", model_run(STEADY));
    fail_the_slowest(&after->entries[0].tally, 100);
    Measure p99 = P99;
    p99.entry = "login";
    assert_int_equal(compare_lone(&p99, before, after), FINDING_WORSE);
    assert_int_equal(judge("login:p99=10%", before, after), FAILED);
    result_free(before);
    result_free(after);
}

TEST(a_metric_that_a_side_lacks_fails_only_its_own_gate)
{
    Result *old = model_run(STEADY), *quick = model_run(STEADY), *slow = model_run(STEADY);
    Result *runs[3] = {old, quick, slow};
    for (uint64_t i = 0; i < 3; i++) {
        histogram_clear(&runs[i]->tally.first_byte);
        histogram_record(&runs[i]->tally.first_byte, 200 * i, i ? runs[i]->scheduled : 0);
    }
    assert_int_equal(judge("first_byte.p99=10%", quick, quick), PASSED);
    assert_int_equal(judge("first_byte.p99=10%", quick, slow), FAILED);
    assert_int_equal(judge("first_byte.p99=10%", old, quick), FAILED);
    assert_int_equal(judge("p99=10%", old, slow), PASSED);
    for (size_t i = 0; i < 3; i++)
        result_free(runs[i]);
}

static void set_number(Result *result, const char *key, double number)
{
    json_object_set_new(result->config, key, isnan(number) ? json_null() : json_real(number));
}

TEST(a_run_that_is_cut_short_not_valid_or_at_another_load_is_not_comparable)
{
    Result *whole = model_run(STEADY);
    for (unsigned fault = 0; fault < 4; fault++) {
        Result *odd = model_run(STEADY);
        assert_int_equal(judge("p50=10%", whole, odd), PASSED);
        odd->interrupted = fault == 0;
        odd->verdict.valid = fault != 1;
        odd->shard_count = fault == 2 ? 2 : 1;
        if (fault == 3)
            set_number(odd, "target_rate", 50);
        assert_int_equal(judge("p50=10%", whole, odd), INCONCLUSIVE);
        assert_int_equal(judge("p50=10%", odd, whole), INCONCLUSIVE);
        const Result *mixed[] = {whole, odd};
        assert_int_equal(judge_sides("p50=10%", (Side){mixed, 1}, (Side){mixed, 2}), INCONCLUSIVE);
        assert_int_equal(judge_sides("p50=10%", (Side){mixed, 2}, (Side){mixed, 1}), INCONCLUSIVE);
        result_free(odd);
    }
    result_free(whole);
}

TEST(a_timeout_or_pool_that_no_run_met_may_differ)
{
    Result *old = model_run(STEADY), *new = model_run(STEADY);
    set_number(old, "timeout_ms", 2000);
    set_number(old, "connections", 10);
    set_number(new, "timeout_ms", 30000);
    set_number(new, "connections", NAN);
    set_number(new, "max_connections", 10000);
    assert_int_equal(judge("p50=10%", old, new), PASSED);

    set_number(old, "timeout_ms", 1.5);
    assert_int_equal(judge("p50=10%", old, new), INCONCLUSIVE);
    set_number(old, "timeout_ms", 2000);

    old->shape.closed = new->shape.closed = true;
    assert_int_equal(judge("p50=10%", old, new), INCONCLUSIVE);
    old->shape.closed = new->shape.closed = false;

    histogram_record(&new->tally.queue, 500, 100);
    assert_int_equal(judge("p50=10%", old, new), PASSED);
    histogram_record(&old->tally.queue, 500, 100);
    assert_int_equal(judge("p50=10%", old, new), INCONCLUSIVE);
    result_free(old);
    result_free(new);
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
        cmocka_unit_test(the_interval_is_students_on_the_runs_of_a),
        cmocka_unit_test(several_runs_raise_a_false_alarm_one_time_in_twenty),
        cmocka_unit_test(several_runs_find_a_slowdown),
        cmocka_unit_test(one_run_a_side_raises_no_more_false_alarms_and_finds_a_slowdown),
        cmocka_unit_test(a_pause_in_b_fails_the_gate_and_excuses_no_slowdown),
        cmocka_unit_test(a_pause_in_a_lets_no_slower_server_through),
        cmocka_unit_test(the_gate_passes_a_steady_server_and_never_one_past_twice_the_limit),
        cmocka_unit_test(runs_too_short_to_tell_do_not_pass_by_luck),
        cmocka_unit_test(the_slowest_of_a_few_requests_is_not_taken_as_certain),
        cmocka_unit_test(no_failure_added_to_b_improves_a_gate),
        cmocka_unit_test(an_entrys_failures_are_too_slow_as_well),
        cmocka_unit_test(a_metric_that_a_side_lacks_fails_only_its_own_gate),
        cmocka_unit_test(a_run_that_is_cut_short_not_valid_or_at_another_load_is_not_comparable),
        cmocka_unit_test(a_timeout_or_pool_that_no_run_met_may_differ),
        cmocka_unit_test(a_limit_fails_only_a_regression_past_share_and_floor),
        cmocka_unit_test(failing_quickly_is_no_improvement),
        cmocka_unit_test(a_malformed_limit_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
