/* What the top of the page concludes, from simulated runs whose truth is known. */
#include "unit.h"

#include <stdlib.h>

#include "report/compare.h"
#include "report/html/html.h"
#include "run/finder.h"

#include "modelled_run.h"

static void assert_says(Buffer *page, const char *words)
{
    if (!strstr(buffer_text(page), words))
        fail_msg("no '%s' in %.900s", words, strstr(buffer_text(page), "<main>"));
}

/* `slo` may be NULL. */
static Buffer page_of(Scenario scenario, const char *slo)
{
    Gates gates = {0};
    assert_true(!slo || gates_add_slo(&gates, slo, &(Error){0}));
    Result *result = simulate(&scenario, NULL);
    HtmlSubject subject = {.result = result, .gates = gates_judge(&gates, result)};
    Buffer page = {0};
    html_report(&page, &subject, 1);
    gate_report_free(&subject.gates);
    gates_free(&gates);
    result_free(result);
    return page;
}

TEST(the_heading_gives_the_goal_and_what_the_server_did)
{
    const struct {
        Backend backend;
        const char *slo, *top;
    } cases[] = {
        {{0, 0.01}, NULL, "good\">\n<h2>The server held 100 req/s<"},
        {{0, 0.01}, "p99=20ms", "good\">\n<h2>Goal met: the server held 100 req/s<"},
        {{0, 0.03}, "p99=20ms", "bad\">\n<h2>Goal missed, though the server held 100 req/s<"},
        {{0, 0.01, .error_share = 0.02}, NULL, "warn\">\n<h2>The server held 100 req/s, with "},
        {{0, 0.01, .error_share = 0.5}, NULL, "bad\">\n<h2>The server failed at 100 req/s<"},
        {{1, 0.02}, "p99=1h", "bad\">\n<h2>Goal missed: the server did not keep up with 100 "},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Buffer page = page_of((Scenario){.load = {.rate = 100, .duration_s = 5},
                                         .server.backends = {cases[i].backend}},
                              cases[i].slo);
        assert_says(&page, cases[i].top);
        buffer_free(&page);
    }
}

static void assert_subject_says(HtmlSubject subject, const char *words)
{
    Buffer page = {0};
    html_report(&page, &subject, 1);
    assert_says(&page, words);
    buffer_free(&page);
}

static Result *run_with(Backend backend)
{
    return simulate(
        &(Scenario){.load = {.rate = 100, .duration_s = 5}, .server.backends = {backend}}, NULL);
}

TEST(a_part_of_a_run_never_meets_the_goal)
{
    Result *result = run_with((Backend){0, 0.01});
    GateCheck met = {.name = "p99", .passed = true};
    HtmlSubject subject = {.result = result, .gates = {.checks = &met, .count = 1}};
    result->interrupted = true;
    assert_subject_says(subject, "warn\">\n<h2>Cut short: until then the server held 100 req/s<");
    result->aborted = span_copy(SPAN("p99 was over 5 ms"));
    assert_subject_says(subject,
                        "bad\">\n<h2>Goal missed: the run went wrong, and was stopped after 5");
    result_free(result);
}

TEST(a_run_that_gave_way_is_in_the_heading_of_a_benchmark_and_of_a_comparison)
{
    Result *held = run_with((Backend){0, 0.01}), *overloaded = run_with((Backend){1, 0.02});
    assert_subject_says(
        (HtmlSubject){.result = held, .runs = (HtmlRun[]){{overloaded}, {held}}, .run_count = 2},
        "warn\">\n<h2>The server held 100 req/s, but in only 1 of 2 runs<");
    const Result *baselines[] = {held, overloaded}, *after = overloaded;
    const char *tops[] = {"<h2>B is worse than A: it did not hold", "<h2>No conclusion"};
    for (size_t i = 0; i < COUNT_OF(tops); i++) {
        Comparison comparison = compare_sides((Side){&baselines[i], 1}, (Side){&after, 1}, NULL, 0);
        Buffer page = {0};
        compare_html(&page, &(CompareReport){&comparison, "a.json", "b.json"});
        assert_says(&page, tops[i]);
        buffer_free(&page);
        comparison_free(&comparison);
    }
    result_free(held);
    result_free(overloaded);
}

TEST(a_search_names_a_limit_only_if_it_is_the_servers)
{
    Result *result = run_with((Backend){0, 0.01});
    HtmlSubject subject = {.result = result,
                           .runs = &(HtmlRun){result, true},
                           .run_count = 1,
                           .is_search = true,
                           .max_rate = 100,
                           .limit = LIMIT_SERVER};
    assert_subject_says(subject, "<h2>The server holds 100 req/s");
    subject.limit = LIMIT_GENERATOR;
    assert_subject_says(subject, "<h2>The server holds at least 100 req/s");
    subject.max_rate = NAN;
    assert_subject_says(subject, "<h2>No rate held, but the server may not be the cause<");
    result_free(result);
}

TEST(the_tiles_count_journeys_that_failed_though_few_requests_did)
{
    Result *result = run_with((Backend){0, 0.01});
    journeys_init(&result->journeys, (const char *[]){"shop"}, 1);
    journey_tally_record(&result->journeys.tally, JOURNEY_COMPLETED, 1000, 8);
    journey_tally_record(&result->journeys.tally, JOURNEY_FAILED, 1000, 2);
    assert_subject_says((HtmlSubject){.result = result}, "Journeys failed</p>\n<b>20.0%</b>");
    assert_subject_says((HtmlSubject){.result = result}, "<h1>Journey shop on ");
    result_free(result);
}

TEST(only_the_entry_that_misses_the_goal_stands_beside_it)
{
    Buffer page = page_of((Scenario){.load = {.rate = 100, .duration_s = 5, .minor_percent = 10},
                                     .server = {{{0, 0.01}, {0, 0.2}}, 2, ROUTE_BY_ENTRY}},
                          "p99=50ms");
    assert_says(&page,
                "Failing: 1 of 2 entries</h2>\n<dl>\n<dt>minor</dt>\n<dd>p99 is 200 ms, over");
    buffer_free(&page);
}

/* The server's 100 requests a second are 50 of these journeys. */
TEST(a_knee_among_journeys_is_headed_in_requests)
{
    Buffer page = page_of((Scenario){.load = {.rate = 10,
                                              .rate_end = 100,
                                              .duration_s = 30,
                                              .journey = "GET /a\n\n###\nGET /b\n"},
                                     .server.backends = {{1, 0.01}}},
                          NULL);
    const char *words = "<h2>The server kept up to ";
    assert_says(&page, words);
    char *unit;
    assert_near(strtod(strstr(buffer_text(&page), words) + strlen(words), &unit), 100, 0.1);
    assert_true(span_starts_with(span_of(unit), SPAN(" req/s<")));
    buffer_free(&page);
}

/* One connection sends 50 a second, so the run's last half is never sent. */
TEST(unsent_requests_are_kept_by_when_they_were_due)
{
    Scenario scenario = {.load = {.rate = 100, .duration_s = 10, .connections = 1},
                         .server.backends = {{0, 0.02}}};
    Result *result = simulate(&scenario, NULL);
    assert_int_equal(result->unsent_due.total, result->tally.counts.outcomes[OUTCOME_UNSENT]);
    assert_near((double)result->unsent_due.min_us, 5.05e6, 0.01);
    assert_near(histogram_percentile_us(&result->unsent_due, 50), 7.5e6, 0.01);
    result_free(result);
    Buffer page = page_of(scenario, NULL);
    assert_null(strstr(buffer_text(&page), ">100% at 4.5s<"));
    assert_says(&page, ">100% at 6.5s<");
    buffer_free(&page);
}

TEST(a_search_that_barely_meets_its_gate_is_marginal)
{
    static const struct {
        int64_t limit_ms;
        const char *top;
    } CASES[] = {{105, "req/s, but that is marginal</h2>"}, {200, "req/s</h2>"}};
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        Scenario scenario = {.load = {.rate = 100, .duration_s = 5},
                             .server.backends = {{30, 0.1, .shed_after_s = 0.001}}};
        Gates gates = {0};
        gates_add_p99(&gates, CASES[i].limit_ms * NS_PER_MS);
        FindReport *report = memory_new(1, sizeof *report);
        simulate_find_steps(&scenario, &gates, report);
        Buffer page = {0};
        find_html(&page, report);
        assert_says(&page, CASES[i].top);
        buffer_free(&page);
        finder_free_report(report);
        free(report);
        gates_free(&gates);
    }
}

TEST(a_comparison_leads_with_whether_b_is_worse)
{
    static const struct {
        double service_s;
        const char *top;
    } CASES[] = {{0.01, "good\">\n<h2>Goal met. No change is established<"},
                 {0.02, "bad\">\n<h2>Goal missed. B is worse than A<"},
                 {0.005, "good\">\n<h2>Goal met. B is better than A<"}};
    Scenario scenario = {.load = {.rate = 200, .duration_s = 10}, .server.backends = {{0, 0.01}}};
    Result *before = simulate(&scenario, NULL);
    RegressionLimit limit;
    assert_true(regression_limit_parse("p50=10%", &limit, &(Error){0}));
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        scenario.server.backends->service_s = CASES[i].service_s;
        Result *after = simulate(&scenario, NULL);
        Comparison comparison = compare_sides((Side){(const Result *[]){before}, 1},
                                              (Side){(const Result *[]){after}, 1}, &limit, 1);
        Buffer page = {0};
        compare_html(&page, &(CompareReport){&comparison, "old/a.json", "<b>.json"});
        assert_says(&page, CASES[i].top);
        assert_says(&page, "<h1>A is a.json, B is &lt;b&gt;.json</h1>");
        buffer_free(&page);
        comparison_free(&comparison);
        result_free(after);
    }
    regression_limit_free(&limit);
    result_free(before);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_heading_gives_the_goal_and_what_the_server_did),
        cmocka_unit_test(a_part_of_a_run_never_meets_the_goal),
        cmocka_unit_test(a_run_that_gave_way_is_in_the_heading_of_a_benchmark_and_of_a_comparison),
        cmocka_unit_test(a_search_names_a_limit_only_if_it_is_the_servers),
        cmocka_unit_test(the_tiles_count_journeys_that_failed_though_few_requests_did),
        cmocka_unit_test(only_the_entry_that_misses_the_goal_stands_beside_it),
        cmocka_unit_test(a_knee_among_journeys_is_headed_in_requests),
        cmocka_unit_test(unsent_requests_are_kept_by_when_they_were_due),
        cmocka_unit_test(a_search_that_barely_meets_its_gate_is_marginal),
        cmocka_unit_test(a_comparison_leads_with_whether_b_is_worse),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
