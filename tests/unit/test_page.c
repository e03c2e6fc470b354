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

TEST(only_the_entry_that_misses_the_goal_stands_beside_it)
{
    Buffer page = page_of((Scenario){.load = {.rate = 100, .duration_s = 5, .minor_percent = 10},
                                     .server = {{{0, 0.01}, {0, 0.2}}, 2, ROUTE_BY_ENTRY}},
                          "p99=50ms");
    assert_says(&page,
                "Failing: 1 of 2 entries</h2>\n<dl>\n<dt>minor</dt>\n<dd>p99 is 200 ms, over");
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
        cmocka_unit_test(only_the_entry_that_misses_the_goal_stands_beside_it),
        cmocka_unit_test(unsent_requests_are_kept_by_when_they_were_due),
        cmocka_unit_test(a_search_that_barely_meets_its_gate_is_marginal),
        cmocka_unit_test(a_comparison_leads_with_whether_b_is_worse),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
