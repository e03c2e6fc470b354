#include "unit.h"

#include <stdio.h>

#include "analysis/gate.h"
#include "modelled_run.h"

/* Ok requests of 1, 2, 3... ms, and others that failed at once. */
static Result *result_with(uint64_t ok, uint64_t failed)
{
    Result *result = result_new();
    for (uint64_t i = 1; i <= ok; i++) {
        histogram_record(&result->tally.latency, i * 1000, 1);
        histogram_record(&result->tally.ok_latency, i * 1000, 1);
    }
    if (failed)
        histogram_record(&result->tally.latency, 1, failed);
    result->tally.counts.outcomes[OUTCOME_OK] = ok;
    result->tally.counts.outcomes[OUTCOME_FAILED] = failed;
    result->scheduled = ok + failed;
    result->verdict.valid = true;
    return result;
}

/* Frees the gates. */
static bool passes(Gates *gates, const Result *result)
{
    GateReport report = gates_judge(gates, result);
    bool passed = !gate_report_failure(&report);
    gate_report_free(&report);
    gates_free(gates);
    return passed;
}

static bool meets(const char *slo, const Result *result)
{
    Gates gates = {0};
    Error error;
    assert_true(gates_add_slo(&gates, slo, &error));
    return passes(&gates, result);
}

TEST(each_statistic_is_held_to_its_limit)
{
    Result *result = result_with(100, 0);
    const char *met[] = {"p50=50.1ms", "P99=99.1ms", "p99_9=100ms", " max = 0.1 ", "mean=51ms"};
    const char *missed[] = {"p50=49.9ms", "p99=98.9ms", "p99.9=99.9ms", "max=99.9ms", "mean=50ms"};
    for (size_t i = 0; i < COUNT_OF(met); i++) {
        assert_true(meets(met[i], result));
        assert_false(meets(missed[i], result));
    }
    result_free(result);
}

TEST(a_request_that_was_not_ok_is_too_slow)
{
    Result *one = result_with(99, 1), *two = result_with(98, 2);
    assert_true(meets("p99=1h", one));
    assert_false(meets("p99=1h", two));
    assert_false(meets("max=1h", one));
    assert_false(meets("mean=1h", one));
    /* Counted at their own 1 us, the failures would bring the median down to 48 ms. */
    assert_false(meets("p50=49ms", two));
    result_free(one);
    result_free(two);
}

TEST(failures_among_a_histograms_samples_are_taken_to_be_its_quickest)
{
    Result *result = result_with(98, 2);
    const Tally *tally = &result->tally;
    const Statistic p50 = STATISTIC_AT(50), p99 = STATISTIC_AT(99);
    assert_near(statistic_judged_us(p50, tally), 50000, 1e-3);
    assert_near(statistic_judged_in_us(p50, &tally->counts, &tally->latency), 50000, 1e-3);
    assert_true(isnan(statistic_judged_in_us(p50, &tally->counts, &(Histogram){0})));
    assert_true(isinf(statistic_judged_in_us(p99, &tally->counts, &(Histogram){0})));
    result_free(result);
}

TEST(any_metric_can_be_gated_and_failures_count_in_each)
{
    Result *result = result_with(98, 2);
    assert_false(meets("first_byte.p50=1h", result));
    histogram_record(&result->tally.first_byte, 300, 100);
    assert_true(meets("first_byte.p50=300us", result));
    assert_true(meets("First_Byte.p97.5=300us", result));
    assert_false(meets("first_byte.p50=299us", result));
    assert_false(meets("first_byte.p99=1h", result));
    assert_false(meets("ok_latency.p99=1h", result));
    assert_true(meets("latency.p50=51ms", result));
    result_free(result);
}

static bool errs_within(const char *text, const Result *result)
{
    Gates gates = {0};
    Error error;
    assert_true(gates_add_max_error_rate(&gates, text, &error));
    return passes(&gates, result);
}

TEST(an_error_rate_may_equal_its_limit)
{
    for (unsigned failed = 1; failed < 100; failed++) {
        Result *result = result_with(100 - failed, failed);
        char text[20];
        snprintf(text, sizeof text, "%u%%", failed);
        assert_true(errs_within(text, result));
        snprintf(text, sizeof text, "%.9f", failed * 0.01 - 1e-9);
        assert_false(errs_within(text, result));
        result_free(result);
    }
}

TEST(an_entry_has_an_error_rate_of_its_own)
{
    Result *result = result_with(99, 1);
    model_add_entry(result, "read", result_with(90, 0));
    model_add_entry(result, "POST /a:b", result_with(9, 1));
    assert_true(errs_within("read:0", result));
    assert_true(errs_within("POST /a:b: 10%", result));
    assert_false(errs_within("POST /a:b:5%", result));
    assert_false(errs_within("other:1", result));
    result_free(result);

    const char *malformed[] = {"", "2", "101%", "-1%", ":1%", "read:", "read", "read=1%"};
    for (size_t i = 0; i < COUNT_OF(malformed); i++)
        assert_false(gates_add_max_error_rate(&(Gates){0}, malformed[i], &(Error){0}));
}

TEST(the_longest_limit_is_of_the_latency_gates)
{
    Gates gates = {0};
    Error error;
    assert_true(gates_add_max_error_rate(&gates, "1", &error));
    assert_int_equal(gates_longest_limit_ns(&gates), 0);
    assert_true(gates_add_slo(&gates, "report:max=45s", &error));
    gates_add_p99(&gates, NS_PER_S);
    assert_int_equal(gates_longest_limit_ns(&gates), 45 * NS_PER_S);
    gates_free(&gates);
}

TEST(no_data_fails_every_gate)
{
    Result *result = result_with(0, 0);
    Gates gates = {0};
    assert_false(meets("p50=1h", result));
    assert_false(errs_within("1", result));
    gates_add_min_rate_ratio(&gates, 0);
    assert_false(passes(&gates, result));
    result_free(result);
}

TEST(any_gate_needs_a_valid_run)
{
    Result *result = result_with(10, 0);
    result->rate_ratio = 0.9;
    Gates gates = {0};
    gates_add_min_rate_ratio(&gates, 0.9);
    assert_true(passes(&gates, result));
    gates_add_min_rate_ratio(&gates, 0.91);
    assert_false(passes(&gates, result));
    result->verdict.valid = false;
    assert_false(meets("p50=1h", result));
    assert_true(passes(&gates, result));
    result_free(result);
}

TEST(an_entry_has_gates_of_its_own)
{
    Result *result = result_with(100, 0);
    model_add_entry(result, "GET /a?b=c:d", result_with(5, 0));
    assert_true(meets("GET /a?b=c:d:max=5ms", result));
    assert_false(meets("GET /a?b=c:d:max=4ms", result));
    assert_false(meets("other:max=1h", result));
    result_free(result);

    Gates gates = {0};
    Error error;
    assert_true(gates_add_slo(&gates, "logon:p50=1ms", &error));
    assert_false(gates_check_scopes(
        &gates, &(ScopeNames){.entries = (const char *[]){"login", "read"}, .entry_count = 2},
        &error));
    assert_contains(error.text, "'logon', but the entries are 'login', 'read'");
    assert_true(gates_check_scopes(
        &gates, &(ScopeNames){.entries = (const char *[]){"logon"}, .entry_count = 1}, &error));
    gates_free(&gates);
}

TEST(a_malformed_slo_is_refused)
{
    const char *texts[] = {
        "",          "p99",    "=1ms",          "p=1ms",          "p0=1ms",          "p999=1ms",
        "p99=",      "p99=0",  "p99=-1ms",      "p99=fast",       ":p99=1s",         "p1e1=1ms",
        "p9.9.9=1s", "min=1s", "first_byte=1s", "first_byte.=1s", "last_byte.p99=1s"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        Gates gates = {0};
        Error error;
        assert_false(gates_add_slo(&gates, texts[i], &error));
        assert_int_equal(gates.count, 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_statistic_is_held_to_its_limit),
        cmocka_unit_test(a_request_that_was_not_ok_is_too_slow),
        cmocka_unit_test(failures_among_a_histograms_samples_are_taken_to_be_its_quickest),
        cmocka_unit_test(any_metric_can_be_gated_and_failures_count_in_each),
        cmocka_unit_test(an_error_rate_may_equal_its_limit),
        cmocka_unit_test(an_entry_has_an_error_rate_of_its_own),
        cmocka_unit_test(the_longest_limit_is_of_the_latency_gates),
        cmocka_unit_test(no_data_fails_every_gate),
        cmocka_unit_test(any_gate_needs_a_valid_run),
        cmocka_unit_test(an_entry_has_gates_of_its_own),
        cmocka_unit_test(a_malformed_slo_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
