/* The load that the engine sends and the times that it books, each exact in virtual time. */
#include "unit.h"

#include "analysis/ramp.h"
#include "load/host.h"
#include "modelled_run.h"

/* Of the latest run. They last until the next. */
static Result *result;
static TrueRun truth;

static int forget_run(__attribute__((unused)) void **state)
{
    result_free(result);
    true_run_free(&truth);
    return 0;
}

static void run(Scenario scenario)
{
    forget_run(NULL);
    result = simulate(&scenario, &truth);
}

static ServerModel taking(double time_s)
{
    return (ServerModel){.extra_s = time_s};
}

TEST(the_manuals_example_is_right)
{
    run((Scenario){.load = {.rate = 10, .requests = 6, .connections = 1},
                   .server = {{{1, 0.01}}, .stalls = {{0.1, 0.3}}}});
    Summary latency = histogram_summary(&result->tally.latency);
    Summary service = histogram_summary(&result->tally.service);
    assert_near(latency.p50, 40e3, 0.01);
    assert_near(latency.mean, 120e3, 0.01);
    assert_near(service.p50, 10e3, 0.01);
    assert_near(service.mean, 60e3, 0.01);
}

static ServerModel every_fourth_taking(double slow_s, double others_s)
{
    return (ServerModel){.extra_s = others_s, .slow_every = 4, .slow_s = slow_s - others_s};
}

static const ServerModel SILENT = {.stalls = {{-10, INFINITY}}};

#define assert_outcomes(outcome, count)                                                            \
    assert_int_equal(result->tally.counts.outcomes[OUTCOME_##outcome], count)

#define assert_within(actual, expected, margin)                                                    \
    do {                                                                                           \
        if (!(fabs((actual) - (expected)) <= (margin)))                                            \
            fail_msg("%s is %g, not %g", #actual, (double)(actual), (double)(expected));           \
    } while (0)

/* To the histogram's three figures, and the few microseconds that the engine's own loop takes. */
#define assert_ms(metric, percent, expected_ms)                                                    \
    assert_within(histogram_percentile_us(&result->tally.metric, percent) / 1000, expected_ms,     \
                  0.001 * (expected_ms) + 0.01)

#define assert_verdict(expected_status, expected_limit, words)                                     \
    do {                                                                                           \
        const Verdict *verdict = &result->verdict;                                                 \
        if (verdict->status != VERDICT_##expected_status ||                                        \
            verdict->limit != LIMIT_##expected_limit || !strstr(verdict->message, words))          \
            fail_msg("%s, %s: %s", VERDICT_STATUS_KEYS[verdict->status],                           \
                     LIMIT_KEYS[verdict->limit], verdict->message);                                \
    } while (0)

static bool has_note(const char *words)
{
    for (unsigned i = 0; i < result->verdict.note_count; i++)
        if (strstr(result->verdict.notes[i], words))
            return true;
    return false;
}

static size_t sent_before(double time_s)
{
    size_t count = 0;
    while (count < truth.sent_count && truth.sent_s[count] < time_s)
        count++;
    return count;
}

/* What is sent, and when. */

TEST(the_count_is_exact)
{
    static const struct {
        LoadModel load;
        uint64_t count;
    } CASES[] = {
        {{1, .duration_s = 5, .connections = 4, .threads = 4}, 5},
        {{0.5, .duration_s = 4}, 2},
        {{3, .duration_s = 1.1}, 4},
        {{.requests = 10, .connections = 3}, 10},
        {{50, .requests = 10, .connections = 3, .threads = 3}, 10},
        {{10, .requests = 1000, .duration_s = 1}, 10},
        {{10, .requests = 3, .duration_s = 3600}, 3},
        {{.requests = 1, .connections = 8, .threads = 4}, 1},
        {{.rate_end = 40, .duration_s = 1}, 20},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        run((Scenario){.load = CASES[i].load, .server = taking(0.001)});
        assert_int_equal(result->scheduled, CASES[i].count);
        assert_int_equal(truth.sent_count, CASES[i].count);
        assert_outcomes(OK, CASES[i].count);
    }
}

TEST(threads_share_one_schedule)
{
    run((Scenario){.load = {10, .duration_s = 2, .connections = 50, .threads = 10}});
    assert_int_equal(truth.sent_count, 20);
    for (size_t i = 0; i < 20; i++)
        assert_within(truth.sent_s[i], (double)i / 10, 1e-5);
}

TEST(connections_are_exact_and_all_carry_load)
{
    for (int rate = 0; rate <= 150; rate += 150) {
        run((Scenario){.load = {rate, .duration_s = 1, .connections = 15, .threads = 8},
                       .server = taking(0.005)});
        assert_int_equal(truth.most_open, 15);
        assert_int_equal(result->connections.answered, 15);
    }
}

TEST(threads_add_no_queue)
{
    for (unsigned threads = 1; threads <= 8; threads += 7) {
        run((Scenario){.load = {120, .duration_s = 2, .connections = 15, .threads = threads},
                       .server = taking(0.1)});
        assert_ms(latency, 100, 100);
        assert_ms(queue, 100, 0);
    }
}

TEST(threads_that_outnumber_the_cpus_do_not_spin)
{
    Host host = {.cpus = 2, .quota_cpus = INFINITY};
    assert_true(host_allows_spinning(&host, 2));
    assert_false(host_allows_spinning(&host, 3));
}

TEST(a_ramp_has_its_shape)
{
    static const struct {
        double start, end;
        size_t in_first_half;
    } RAMPS[] = {{0, 200, 50}, {200, 0, 150}, {50, 150, 75}};
    for (size_t i = 0; i < COUNT_OF(RAMPS); i++) {
        run((Scenario){.load = {RAMPS[i].start, RAMPS[i].end, .ramps_to_0 = RAMPS[i].end == 0,
                                .duration_s = 2, .connections = 4, .threads = 2}});
        assert_outcomes(OK, 200);
        assert_int_equal(sent_before(0.999), RAMPS[i].in_first_half);
    }
}

TEST(poisson_gaps_are_exponential_and_seeded)
{
    enum { GAPS = 2000 };
    Scenario scenario = {1, {100, .poisson = true, .requests = GAPS + 1}};
    run(scenario);
    double first_s[GAPS + 1], squares = 0;
    assert_int_equal(truth.sent_count, GAPS + 1);
    memcpy(first_s, truth.sent_s, sizeof first_s);
    double mean_s = (first_s[GAPS] - first_s[0]) / GAPS;
    for (size_t i = 0; i < GAPS; i++)
        squares += pow(first_s[i + 1] - first_s[i] - mean_s, 2);
    assert_near(mean_s, 0.01, 0.07);
    assert_near(sqrt(squares / GAPS), mean_s, 0.1);

    scenario.load.threads = 3;
    run(scenario);
    for (size_t i = 0; i <= GAPS; i++)
        assert_within(truth.sent_s[i], first_s[i], 1e-5);
    scenario.seed = 2;
    run(scenario);
    assert_true(fabs(truth.sent_s[GAPS] - first_s[GAPS]) > 0.005);
}

TEST(a_warm_up_is_sent_and_left_out)
{
    run((Scenario){.load = {50, .warmup_s = 1, .duration_s = 1, .connections = 10, .threads = 2},
                   .server = {.extra_s = 0.03, .stalls = {{-0.9, 0.5}}}});
    assert_int_equal(truth.sent_count, 100);
    assert_outcomes(OK, 50);
    assert_int_equal(result->tally.statuses[200], 50);
    assert_int_equal(result->tally.counts.bytes,
                     50 * strlen("HTTP/1.1 200 X\r\nContent-Length: 2\r\n\r\nok"));
    assert_ms(latency, 100, 30);
}

TEST(a_count_begins_after_the_warm_up)
{
    for (int rate = 0; rate <= 100; rate += 100) {
        run((Scenario){.load = {rate, .warmup_s = 0.3, .requests = 10, .connections = 2},
                       .server = taking(0.01)});
        assert_outcomes(OK, 10);
        assert_int_equal(sent_before(0), rate ? 30 : 60);
        assert_int_equal(truth.sent_count, sent_before(0) + 10);
    }
}

TEST(without_keep_alive_each_request_waits_for_its_own_connect)
{
    for (int rate = 0; rate <= 100; rate += 100) {
        run((Scenario){.load = {rate, .requests = 20, .connections = 4, .connect_each = true},
                       .network.delay_s = 0.002});
        assert_outcomes(OK, 20);
        assert_ms(latency, 1, 8);
        assert_ms(latency, 100, 8);
    }
}

TEST(a_pipeline_times_each_request)
{
    run((Scenario){.load = {.requests = 4, .connections = 1, .depth = 4},
                   .server.backends = {{1, 0.05}}});
    for (int i = 1; i <= 4; i++)
        assert_ms(latency, 25 * i, 50 * i);
}

TEST(idle_connections_are_watched)
{
    /* A POST is never sent again, so only having noticed the close saves it. */
    run((Scenario){.load = {4, .duration_s = 1.5, .connections = 1, .posts = true},
                   .server.idle_close_s = 0.1});
    assert_outcomes(OK, 6);
    assert_int_equal(result->connections.retries, 0);
    assert_true(result->connections.reconnects >= 5);
}

/* Timeouts and deadlines. */

TEST(timeouts_are_samples_unless_they_are_left_out)
{
    for (int omit = 0; omit <= 1; omit++) {
        run((Scenario){
            .load = {.requests = 6, .connections = 1, .timeout_s = 0.3, .omit_timeouts = omit},
            .server = {.extra_s = 0.001, .slow_every = 2, .slow_s = 100}});
        assert_outcomes(OK, 3);
        assert_int_equal(result->tally.causes[CAUSE_TIMEOUT], 3);
        assert_int_equal(result->tally.latency.total, omit ? 3 : 6);
        assert_ms(latency, 50, 1);
        assert_ms(latency, 100, omit ? 1 : 300);
    }
}

TEST(a_whole_pipeline_times_out_as_timeouts)
{
    run((Scenario){.load = {.requests = 8, .connections = 2, .depth = 4, .timeout_s = 0.3},
                   .server = SILENT});
    assert_int_equal(result->tally.causes[CAUSE_TIMEOUT], 8);
    assert_int_equal(result->connections.retries, 0);
}

TEST(a_warm_ups_backlog_does_not_hide_timeouts)
{
    run((Scenario){
        .load = {100, .warmup_s = 1, .duration_s = 1, .connections = 2, .timeout_s = 0.3},
        .server = SILENT});
    assert_verdict(FAILING, ERRORS, "timed out");
}

TEST(a_deadline_sheds_the_backlog)
{
    run((Scenario){.load = {50, .duration_s = 2, .connections = 1, .deadline_s = 0.09},
                   .server = taking(0.2)});
    assert_outcomes(OK, 11);
    assert_outcomes(SHED, 89);
    assert_int_equal(result->tally.latency.total, 11);
    assert_ms(latency, 100, 280); /* the oldest request within the deadline has waited 80 ms */
    assert_false(result->verdict.valid);
}

TEST(a_deadline_alone_lets_a_request_in_flight_finish)
{
    run((Scenario){.load = {10, .requests = 5, .deadline_s = 0.2}, .server = taking(0.4)});
    assert_outcomes(OK, 5);
}

TEST(answers_cut_off_at_the_deadline_are_the_servers_fault)
{
    run((Scenario){
        .load = {40, .duration_s = 1, .connections = 30, .deadline_s = 0.3, .deadline_abort = true},
        .server = taking(0.6)});
    assert_outcomes(SHED, 40);
    assert_verdict(OVERLOADED, SERVER, "deadline");
}

/* Servers that are slow, stall or fail. */

TEST(a_stall_shows_in_the_tail)
{
    static const LoadModel POOLS[] = {{.connections = 4}, {.connections = 1, .depth = 4}};
    for (unsigned kind = 0; kind < 4; kind++) {
        Scenario scenario = {.load = POOLS[kind / 2], .server.stalls = {{kind & 1 ? 4 : 2, 1}}};
        scenario.load.rate = 100;
        scenario.load.duration_s = 5;
        run(scenario);
        /* 100 of the 500 fall due in the stall, and wait 10, 20, ... 1000 ms. */
        assert_outcomes(OK, 500);
        assert_ms(latency, 80, 0);
        assert_ms(latency, 90, 500);
        assert_ms(latency, 100, 1000);
        assert_ms(lag, 100, 0);
    }
}

TEST(a_stall_that_outlasts_the_run_is_the_servers_fault)
{
    run((Scenario){.load = {50, .duration_s = 1, .connections = 4},
                   .server = {.extra_s = 0.001, .stalls = {{0.11, 1.4}}}});
    assert_outcomes(UNSENT, 40);
    assert_verdict(OVERLOADED, SERVER, "stalled");
}

TEST(a_slow_but_steady_server_holds_the_rate)
{
    static const LoadModel LOADS[] = {
        {50, .duration_s = 3, .connections = 80},
        {50, .duration_s = 1, .connections = 60},
        {50, .requests = 10, .connections = 60},
        {.rate_end = 100, .duration_s = 3, .connections = 100},
    };
    for (size_t i = 0; i < 2 * COUNT_OF(LOADS); i++) {
        run((Scenario){.load = LOADS[i / 2], .server = every_fourth_taking(0.8, i % 2 ? 0.8 : 0)});
        assert_verdict(HELD, NONE, "");
        assert_true(result->rate_ratio == 1);
        assert_ms(latency, 90, 800);
    }
    run((Scenario){.load = {10, 60, .duration_s = 6, .connections = 80}, .server = taking(0.8)});
    assert_contains(ramp_analyse(result).message, "kept up throughout");
}

TEST(quick_refusals_do_not_flatter_the_latency)
{
    run((Scenario){.load = {40, .duration_s = 2, .connections = 20, .minor_percent = 25},
                   .server = {{{.service_s = 0.001, .error_share = 1}, {.service_s = 0.1}},
                              2,
                              ROUTE_BY_ENTRY}});
    assert_outcomes(OK, truth.ok);
    assert_outcomes(BAD_RESPONSE, 80 - truth.ok);
    assert_ms(latency, 50, 1);
    assert_ms(ok_latency, 1, 100);
    assert_ms(ok_latency, 100, 100);
    assert_verdict(FAILING, ERRORS, "status 500");
}

TEST(an_outage_reads_as_one_and_the_load_recovers)
{
    run((Scenario){.load = {100, .duration_s = 5, .connections = 10}, .server.outage = {1.005, 2}});
    /* Connects are tried with pauses, so the server's return is not seen at once. */
    assert_in_range(result->tally.counts.outcomes[OUTCOME_FAILED], 190, 210);
    assert_outcomes(OK, 500 - result->tally.causes[CAUSE_REFUSED]);
    assert_int_equal(truth.most_open, 10);
    assert_verdict(FAILING, ERRORS, "refused");
}

TEST(a_saturated_server_is_the_limit_even_after_a_cold_start)
{
    Scenario scenario = {.load = {200, .duration_s = 2, .connections = 10},
                         .server.backends = {{1, 0.01}}};
    run(scenario);
    assert_near(result->rate_ratio, 0.5, 0.01);
    assert_verdict(OVERLOADED, SERVER, "could not keep up");

    scenario.server.stalls[0] = (Spell){0, 0.4};
    run(scenario);
    assert_false(result->verdict.valid);
    assert_true(result->verdict.limit == LIMIT_SERVER || result->verdict.also == LIMIT_SERVER);
}

TEST(a_small_pool_is_the_limit_and_the_run_ends_on_time)
{
    run((Scenario){.load = {1000, .duration_s = 2, .connections = 10}, .server = taking(0.1)});
    /* Each connection takes a request every 100 ms, and the last 100 ms after the end. */
    assert_outcomes(OK, 210);
    assert_outcomes(UNSENT, 1790);
    assert_int_equal(sent_before(2.1), 210);
    assert_ms(lag, 100, 0);
    assert_verdict(NOT_MEASURED, CONNECTIONS, "at least 100 connections, not 10");
}

TEST(varied_service_times_are_not_taken_for_growth)
{
    run((Scenario){.load = {400, .duration_s = 1, .connections = 10},
                   .server = every_fourth_taking(0.2, 0.02)});
    assert_verdict(NOT_MEASURED, CONNECTIONS, "");
}

/* A generator that is held up. */

TEST(a_pause_is_booked_as_the_generators)
{
    for (int is_past_timeout = 0; is_past_timeout <= 1; is_past_timeout++) {
        run((Scenario){.load = {100, .duration_s = 3, .connections = 20,
                                .timeout_s = is_past_timeout ? 0.5 : 10},
                       .server = taking(0.03),
                       .machine.pauses = {{0.495, 1.005}}});
        assert_outcomes(OK, 300);
        assert_ms(service, 100, 30);
        assert_ms(latency, 100, 1030);
        assert_ms(lag, 100, 1000);
        assert_ms(queue, 100, 0);
        assert_verdict(HELD, NONE, "");
        assert_true(has_note("The generator was held up"));
    }
}

TEST(a_starved_generator_blames_itself_without_receive_stamps_too)
{
    for (unsigned kind = 0; kind < 3; kind++) {
        run((Scenario){
            .load = {300, .duration_s = 1, .connections = 4, .requests_per_connection = kind == 0},
            .server = {.extra_s = 0.005,
                       .requests_per_connection = kind == 1,
                       .omits_length = kind == 1},
            .network.has_no_stamps = kind == 2,
            .machine.starved = {0, INFINITY}});
        assert_verdict(NOT_MEASURED, GENERATOR, "generator");
    }
}

TEST(a_generator_that_cannot_send_fast_enough_takes_the_blame)
{
    run((Scenario){.load = {5000, .duration_s = 1, .connections = 256},
                   .server = taking(0.0001),
                   .machine.send_s = 1.0 / 2500});
    assert_near(result->rate_ratio, 0.5, 0.02);
    assert_ms(queue, 50, 0);
    assert_verdict(NOT_MEASURED, GENERATOR, "generator");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_manuals_example_is_right),
        cmocka_unit_test(the_count_is_exact),
        cmocka_unit_test(threads_share_one_schedule),
        cmocka_unit_test(connections_are_exact_and_all_carry_load),
        cmocka_unit_test(threads_add_no_queue),
        cmocka_unit_test(threads_that_outnumber_the_cpus_do_not_spin),
        cmocka_unit_test(a_ramp_has_its_shape),
        cmocka_unit_test(poisson_gaps_are_exponential_and_seeded),
        cmocka_unit_test(a_warm_up_is_sent_and_left_out),
        cmocka_unit_test(a_count_begins_after_the_warm_up),
        cmocka_unit_test(without_keep_alive_each_request_waits_for_its_own_connect),
        cmocka_unit_test(a_pipeline_times_each_request),
        cmocka_unit_test(idle_connections_are_watched),
        cmocka_unit_test(timeouts_are_samples_unless_they_are_left_out),
        cmocka_unit_test(a_whole_pipeline_times_out_as_timeouts),
        cmocka_unit_test(a_warm_ups_backlog_does_not_hide_timeouts),
        cmocka_unit_test(a_deadline_sheds_the_backlog),
        cmocka_unit_test(a_deadline_alone_lets_a_request_in_flight_finish),
        cmocka_unit_test(answers_cut_off_at_the_deadline_are_the_servers_fault),
        cmocka_unit_test(a_stall_shows_in_the_tail),
        cmocka_unit_test(a_stall_that_outlasts_the_run_is_the_servers_fault),
        cmocka_unit_test(a_slow_but_steady_server_holds_the_rate),
        cmocka_unit_test(quick_refusals_do_not_flatter_the_latency),
        cmocka_unit_test(an_outage_reads_as_one_and_the_load_recovers),
        cmocka_unit_test(a_saturated_server_is_the_limit_even_after_a_cold_start),
        cmocka_unit_test(a_small_pool_is_the_limit_and_the_run_ends_on_time),
        cmocka_unit_test(varied_service_times_are_not_taken_for_growth),
        cmocka_unit_test(a_pause_is_booked_as_the_generators),
        cmocka_unit_test(a_starved_generator_blames_itself_without_receive_stamps_too),
        cmocka_unit_test(a_generator_that_cannot_send_fast_enough_takes_the_blame),
    };
    return cmocka_run_group_tests(tests, NULL, forget_run);
}
