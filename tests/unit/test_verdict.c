#include "unit.h"

#include <math.h>

#include "analysis/verdict.h"

/* 1,000 requests in a second on 10 connections, of which `served` were ok and the rest never sent.
 */
static Result *run_of(uint64_t served, uint64_t first_service_us, uint64_t service_us)
{
    Result *result = result_new();
    result->shape = (LoadShape){
        .rate_start = 1000, .rate_end = 1000, .connections = 10, .threads = 1, .depth = 1};
    result->duration_ns = 1000000000;
    result->scheduled = 1000;
    result->tally.counts.outcomes[OUTCOME_OK] = served;
    result->tally.counts.outcomes[OUTCOME_UNSENT] = 1000 - served;
    histogram_record(&result->tally.service, service_us, served);
    result->evidence = (Evidence){.span_due = 1000,
                                  .span_arrived = (double)served,
                                  .span_arrived_ok = (double)served,
                                  .first_count = 1,
                                  .first_service_sum_us = (double)first_service_us,
                                  .full_count = 1,
                                  .full_service_sum_us = (double)service_us};
    return result;
}

static void check(Result *result, bool valid, Limit limit, const char *words)
{
    verdict_judge(result);
    assert_int_equal(result->verdict.valid, valid);
    assert_string_equal(LIMIT_KEYS[result->verdict.limit], LIMIT_KEYS[limit]);
    if (!strstr(result->verdict.message, words))
        fail_msg("'%s' lacks '%s'", result->verdict.message, words);
    result_free(result);
}

static Result *queued(Result *result)
{
    result->evidence.queue_sum_us = 4e8;
    return result;
}

TEST(valid_needs_95_percent)
{
    check(run_of(950, 100, 100), true, LIMIT_NONE, "1,000 req/s held");
    check(queued(run_of(949, 100, 11000)), false, LIMIT_SERVER, "949 of 1,000");
}

TEST(the_limit_is_where_requests_waited)
{
    check(queued(run_of(100, 100000, 100000)), false, LIMIT_CONNECTIONS, "at least 100,");
    check(queued(run_of(100, 10000, 100000)), false, LIMIT_SERVER, "from 10.0 ms to 100 ms");
    check(run_of(500, 2000, 400000), false, LIMIT_SERVER, "could not keep up");

    Result *lagging = run_of(500, 100, 150);
    lagging->evidence.lag_sum_us = 2e8;
    lagging->evidence.script_share = 0.8;
    check(lagging, false, LIMIT_GENERATOR, "script");

    Result *saturated = queued(run_of(100, 100000, 100000));
    saturated->evidence.busiest_thread_share = 0.99;
    check(saturated, false, LIMIT_GENERATOR, "server may have been too");

    Result *alone = queued(run_of(10, 100000, 100000));
    alone->shape.connections = 1;
    check(alone, false, LIMIT_CONNECTIONS, "too few connections or the server");
}

static Result *failing(Cause cause)
{
    Result *result = run_of(600, 100, 100);
    result->tally.counts.outcomes[OUTCOME_UNSENT] = 0;
    result->tally.counts.outcomes[OUTCOME_FAILED] = result->tally.causes[cause] = 400;
    return result;
}

TEST(errors_are_blamed_on_whoever_caused_them)
{
    check(failing(CAUSE_REFUSED), false, LIMIT_ERRORS,
          "40.0% of the requests were not ok: connection refused");
    check(failing(CAUSE_LOCAL_PORTS), false, LIMIT_GENERATOR, "local ports");
}

TEST(a_run_without_requests_has_no_rate)
{
    Result *result = result_new();
    result->shape = (LoadShape){.rate_start = 10, .rate_end = 10};
    verdict_judge(result);
    assert_true(isnan(result->rate_ratio) && isnan(result->achieved_rate));
    check(result, false, LIMIT_NONE, "before any request");
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(valid_needs_95_percent),
                                       cmocka_unit_test(the_limit_is_where_requests_waited),
                                       cmocka_unit_test(errors_are_blamed_on_whoever_caused_them),
                                       cmocka_unit_test(a_run_without_requests_has_no_rate)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
