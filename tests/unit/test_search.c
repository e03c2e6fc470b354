#include "unit.h"

#include "analysis/search_step.h"
#include "modelled_run.h"

typedef struct {
    double capacity;
    Limit limit;
    double hiccup_share; /* of good steps, that fail all the same */
    uint64_t seed;
} Server;

static const SearchSettings SETTINGS = {100, 1, 1e8};

static StepOutcome serve(Server *server, double rate)
{
    if (rate > server->capacity)
        return (StepOutcome){false, server->limit};
    if (random_unit(random_next(&server->seed)) < server->hiccup_share)
        return (StepOutcome){false, LIMIT_SERVER};
    return (StepOutcome){true, LIMIT_NONE};
}

static SearchAnswer find(Server server, SearchSettings settings, unsigned most_steps)
{
    Search search = {.settings = settings};
    for (double rate; search_next(&search, &rate);) {
        assert_true(rate >= settings.least_rate && rate <= settings.most_rate);
        search_record(&search, rate, serve(&server, rate));
    }
    assert_in_range(search.step_count, 1, most_steps);
    return search_answer(&search);
}

TEST(any_capacity_is_found_within_the_precision)
{
    for (unsigned i = 0; i < 150; i++) {
        double capacity = 1.5 * pow(1.1, i);
        unsigned doublings = (unsigned)fabs(log2(capacity / 100));
        SearchAnswer answer =
            find((Server){capacity, .limit = LIMIT_SERVER}, SETTINGS, doublings + 10);
        assert_true(answer.confirmed);
        assert_true(answer.max_rate <= capacity && answer.failed_rate > capacity);
        assert_true(answer.failed_rate <= answer.max_rate * (1 + SEARCH_PRECISION));
        assert_int_equal(answer.limit, LIMIT_SERVER);
    }
}

TEST(hiccups_seldom_move_the_answer)
{
    unsigned wrong = 0;
    for (uint64_t seed = 0; seed < 1000; seed++) {
        SearchAnswer answer =
            find((Server){2345, LIMIT_SERVER, 0.05, seed}, SETTINGS, SEARCH_MAX_STEPS);
        wrong += !(answer.max_rate > 0.9 * 2345);
    }
    /* One step in twenty fails, so a search that trusted each would be wrong one time in four. */
    assert_in_range(wrong, 0, 40);
}

TEST(a_lucky_pass_is_overturned)
{
    Search search = {.settings = SETTINGS};
    bool was_lucky = false;
    for (double rate; search_next(&search, &rate);) {
        bool is_lucky = rate == 400 && !was_lucky;
        was_lucky |= is_lucky;
        search_record(&search, rate, (StepOutcome){rate <= 300 || is_lucky, LIMIT_SERVER});
    }
    assert_near(search_answer(&search).max_rate, 296, 0.015);
}

TEST(the_ends_of_the_range_are_answers)
{
    SearchSettings range = {100, 100, 750};
    SearchAnswer answer = find((Server){1e6, .limit = LIMIT_SERVER}, range, 5);
    assert_true(answer.max_rate == 750 && answer.confirmed && answer.limit == LIMIT_NONE);
    answer = find((Server){0, .limit = LIMIT_ERRORS}, SETTINGS, 6);
    assert_true(isnan(answer.max_rate) && answer.failed_rate == 1 && answer.limit == LIMIT_ERRORS);
}

static StepOutcome outcome_within(Model model, int64_t p99_ms)
{
    Gates gates = {0};
    gates_add_p99(&gates, p99_ms * NS_PER_MS);
    Result *result = model_run(model);
    GateReport report = gates_judge(&gates, result);
    StepOutcome outcome = step_outcome(result, &gates, &report);
    gate_report_free(&report);
    gates_free(&gates);
    result_free(result);
    return outcome;
}

static StepOutcome outcome_of(Model model)
{
    return outcome_within(model, 20);
}

TEST(a_growing_backlog_does_not_hold_however_loose_the_gate)
{
    for (unsigned rate = 190; rate <= 210; rate++) {
        StepOutcome outcome =
            outcome_within((Model){rate, rate, 8, 200, .delay_s = 0.01, .jitter = 0.2}, 9000);
        assert_int_equal(outcome.passed, rate <= 200);
        assert_int_equal(outcome.limit, rate <= 200 ? LIMIT_NONE : LIMIT_SERVER);
    }
}

TEST(a_stall_or_uneven_latency_is_no_backlog)
{
    unsigned failed = 0;
    for (unsigned i = 0; i < 75; i++) {
        Model stalling = {200,           200, 8, 230, .delay_s = 0.01, .stall_at_s = i / 10.0,
                          .stall_s = 0.2};
        assert_true(outcome_within(stalling, 9000).passed);
        Model uneven = {50, 50, 8, .delay_s = 0.1, .jitter = 0.5, .seed = i};
        failed += !outcome_within(uneven, 9000).passed;
    }
    assert_in_range(failed, 0, 1);
}

TEST(a_missed_gate_is_blamed_on_its_cause)
{
    assert_true(outcome_of((Model){200, 200, 5, .delay_s = 0.01}).passed);
    assert_int_equal(outcome_of((Model){200, 200, 5, .delay_s = 0.03}).limit, LIMIT_SERVER);
    assert_int_equal(outcome_of((Model){200, 200, 5, .delay_s = 0.01, .bad_share = 0.03}).limit,
                     LIMIT_ERRORS);
    Model lagging = {200, 200, 5, 196, .queue_is_generators = true, .delay_s = 0.01};
    assert_int_equal(outcome_of(lagging).limit, LIMIT_GENERATOR);
}

TEST(a_step_is_lost_only_when_it_cannot_pass)
{
    Gates gates = {0};
    gates_add_p99(&gates, 20 * NS_PER_MS);
    StepWatch watch = {.gates = &gates, .rate = 250, .duration_ns = 4 * NS_PER_S};
    Stretch stretch = {0, 2 * NS_PER_S, .due = 500, .arrived_ok = 500};
    Tally tally = {.counts.outcomes[OUTCOME_OK] = 500};
    histogram_record(&tally.ok_latency, 1000, 490);
    histogram_record(&tally.ok_latency, 21000, 10);
    assert_false(step_is_lost(&watch, &stretch, &tally, &tally));
    tally.counts.outcomes[OUTCOME_FAILED] = 1;
    assert_true(step_is_lost(&watch, &stretch, &tally, &tally));
    tally_free(&tally);
    gates_free(&gates);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_capacity_is_found_within_the_precision),
        cmocka_unit_test(hiccups_seldom_move_the_answer),
        cmocka_unit_test(a_lucky_pass_is_overturned),
        cmocka_unit_test(the_ends_of_the_range_are_answers),
        cmocka_unit_test(a_growing_backlog_does_not_hold_however_loose_the_gate),
        cmocka_unit_test(a_stall_or_uneven_latency_is_no_backlog),
        cmocka_unit_test(a_missed_gate_is_blamed_on_its_cause),
        cmocka_unit_test(a_step_is_lost_only_when_it_cannot_pass),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
