#include "unit.h"

#include "analysis/verdict.h"
#include "base/units.h"
#include "report/style.h"
#include "report/text/wrk.h"

static Buffer out;

/* 1,000 requests in 10 s, whose latencies are 1 to 1,000 us. */
static Result *steady_run(bool closed)
{
    Result *result = result_new();
    result->method = span_copy(SPAN("GET"));
    result->url = span_copy(SPAN("http://a/"));
    result->shape = (LoadShape){closed, closed ? 0 : 100, closed ? 0 : 100, 4, 2, .depth = 1};
    result->duration_ns = 10 * NS_PER_S;
    result->scheduled = result->tally.statuses[200] = 1000;
    result->tally.counts = (Counts){.outcomes[OUTCOME_OK] = 1000, .bytes = 20 << 20};
    result->evidence = (Evidence){1000, 1000, .window_served = 1000, .window_served_ok = 1000,
                                  .lag_sum_us = 500500};
    for (uint64_t time_us = 1; time_us <= 1000; time_us++)
        histogram_record(&result->tally.latency, time_us, 1);
    histogram_add(&result->tally.ok_latency, &result->tally.latency);
    histogram_add(&result->tally.service, &result->tally.latency);
    for (int64_t i = 0; i < 2; i++) {
        Stretch half = {5 * i * NS_PER_S, 5 * (i + 1) * NS_PER_S, .arrived = i ? 600 : 400};
        timeline_append(&result->timeline, &half, &result->tally.latency);
    }
    verdict_judge(result);
    return result;
}

static void render_text(Result *result, TextStyle style)
{
    out.length = 0;
    text_report(&out, result, &style);
    result_free(result);
}

static void render_wrk(Result *result, TextStyle style)
{
    out.length = 0;
    wrk_report(&out, result, 10 * NS_PER_S, &style);
    result_free(result);
}

static void assert_shows(const char *text)
{
    if (!strstr(buffer_text(&out), text))
        fail_msg("no '%s' in\n%s", text, out.data);
}

TEST(the_report_gives_the_figures)
{
    render_text(steady_run(false), (TextStyle){.spectrum = true});
    assert_shows("  HELD       The rate of 100 req/s held");
    assert_shows("100 req/s achieved of 100 offered (100%)");
    assert_shows("1,000 ok of 1,000\n");
    assert_shows("500 us   900 us   950 us   990 us   999 us  1.00 ms  1.00 ms\n");
    assert_shows("50.0%  lag");
    assert_shows("20.0 MiB received (2.00 MiB/s)");
    assert_shows("p99          990 us            10");
}

TEST(text_from_outside_stays_text_within_the_width)
{
    Result *result = steady_run(false);
    result->tally.causes[CAUSE_RESET] = 5;
    result->cause_details[CAUSE_RESET] = span_copy(
        SPAN("\x1b[2J and more words than could ever fit on what is left of a single line"));
    render_text(result, (TextStyle){.uncorrected = true});
    assert_shows("5 connection reset: \\x1b[2J");
    assert_null(strchr(out.data, '\x1b'));
    for (Span rest = buffer_span(&out); rest.length;)
        assert_in_range(style_width(span_cut(&rest, '\n')), 0, 80);
}

TEST(an_empty_result_invents_nothing)
{
    Result *result = result_new();
    verdict_judge(result);
    render_text(result, (TextStyle){.colour = true, .uncorrected = true});
    assert_shows("NOT VALID");
    assert_null(strstr(out.data, "nan"));
    assert_null(strstr(out.data, "p99"));
}

TEST(a_closed_loop_has_wrks_layout)
{
    render_wrk(steady_run(true), (TextStyle){.spectrum = true});
    assert_string_equal(buffer_text(&out), "Running 10s test @ http://a/\n"
                                           "  2 threads and 4 connections\n"
                                           "  Thread Stats   Avg      Stdev     Max   +/- Stdev\n"
                                           "    Latency   500.50us  288.67us   1.00ms   57.80%\n"
                                           "    Req/Sec    50.00     10.00    60.00    100.00%\n"
                                           "  Latency Distribution\n"
                                           "     50%  500.00us\n"
                                           "     75%  750.00us\n"
                                           "     90%    0.90ms\n"
                                           "     99%    0.99ms\n"
                                           "  1000 requests in 10.00s, 20.00MB read\n"
                                           "Requests/sec:    100.00\n"
                                           "Transfer/sec:      2.00MB\n");
}

TEST(a_paced_run_has_wrk2s_layout)
{
    render_wrk(steady_run(false), (TextStyle){.uncorrected = true});
    assert_shows("(HdrHistogram - Recorded Latency)\n 50.000%  500.00us\n");
    assert_shows("100.000%    1.00ms\n\n  Detailed Percentile spectrum:\n");
    assert_shows("-----\n\n  Latency Distribution (HdrHistogram - Uncorrected Latency");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_report_gives_the_figures),
        cmocka_unit_test(text_from_outside_stays_text_within_the_width),
        cmocka_unit_test(an_empty_result_invents_nothing),
        cmocka_unit_test(a_closed_loop_has_wrks_layout),
        cmocka_unit_test(a_paced_run_has_wrk2s_layout),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
