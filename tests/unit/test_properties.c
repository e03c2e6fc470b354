/*
 * What must hold of every run, tried on seeded random scenarios.
 *
 *     test_properties [SEEDS [FIRST_SEED [PATTERN]]]
 *
 * So `test_properties 1 SEED` repeats a failure, and a pattern such as 'a_worse*' picks properties.
 */
#include "unit.h"

#include <inttypes.h>
#include <stdio.h>

#include "analysis/compare.h"
#include "modelled_run.h"

static uint64_t seed_count = 150, first_seed, run_count;

#define FOR_EACH_SEED(seed)                                                                        \
    for (uint64_t(seed) = first_seed; (seed) < first_seed + seed_count; (seed)++)

#define require(condition, scenario, result)                                                       \
    do {                                                                                           \
        if (!(condition))                                                                          \
            complain(#condition, scenario, result);                                                \
    } while (0)

/*
 * In a run of few requests, or one that lasts only a few times a response, some slow answers may be
 * chance or a fault, and no rule can always tell. There a property may miss once in a hundred.
 */
static bool is_short(const Scenario *scenario, const Result *result)
{
    return result->scheduled < 100 ||
           scenario->load.duration_s < 10 * scenario->server.backends->service_s;
}

static unsigned complaints;

static void describe_scenario(const Scenario *scenario)
{
    const LoadModel *load = &scenario->load;
    const Backend *backend = scenario->server.backends;
    const Spell *stalls = scenario->server.stalls;
    print_error(
        "    %.3g/s for %.3g s on %u connections; %u backends, %u workers of %.3g s, variation %u; "
        "stalls %.3g+%.3g, %.3g+%.3g\n",
        load->rate, load->duration_s, load->connections, scenario->server.backend_count,
        backend->workers, backend->service_s, backend->variation, stalls[0].at_s,
        stalls[0].length_s, stalls[1].at_s, stalls[1].length_s);
}

static void describe(const char *what, const Scenario *scenario, const Result *result)
{
    print_error("seed %" PRIu64 ": %s\n    %" PRIu64 " requests, ratio %.4f, %s: %s\n",
                scenario->seed, what, result->scheduled, result->rate_ratio,
                VERDICT_STATUS_KEYS[result->verdict.status], result->verdict.message);
    describe_scenario(scenario);
}

static void complain(const char *what, const Scenario *scenario, const Result *result)
{
    if (complaints++ < 12)
        describe(what, scenario, result);
}

static void conclude(void)
{
    unsigned count = complaints;
    complaints = 0;
    assert_int_equal(count, 0);
}

static void conclude_short_runs(uint64_t misses, uint64_t count)
{
    print_message("%" PRIu64 " misses in %" PRIu64 " short runs\n", misses, count);
    complaints += misses > 1 + count / 100;
}

static Result *run(const Scenario *scenario, TrueRun *truth)
{
    run_count++;
    return simulate(scenario, truth);
}

static double between(uint64_t *dice, double low, double high)
{
    return low + (high - low) * random_unit(random_next(dice));
}

/* Evenly over the orders of magnitude. */
static double about(uint64_t *dice, double low, double high)
{
    return exp(between(dice, log(low), log(high)));
}

static bool one_in(uint64_t *dice, uint64_t count)
{
    return random_below(random_next(dice), count) == 0;
}

/* 40 to 600 requests at a server that has at least twice the workers that they need. */
static Scenario healthy(uint64_t seed, uint64_t *dice)
{
    double duration_s = about(dice, 1, 10), rate = about(dice, 40, 600) / duration_s;
    double service_s = about(dice, 0.0005, duration_s / 4);
    return (Scenario){
        .seed = seed,
        .load = {.rate = rate, .duration_s = duration_s, .interval_s = duration_s / 2},
        .server.backends = {{.workers = one_in(dice, 2) ? 0 : (unsigned)(2 * rate * service_s + 2),
                             .service_s = service_s,
                             .variation =
                                 (Variation)random_below(random_next(dice), VARIATION_COUNT)}},
        .network.delay_s = one_in(dice, 2) ? 0 : about(dice, 0.0001, 0.02)};
}

static Spell some_spell(uint64_t *dice, const Scenario *scenario)
{
    double duration_s = scenario->load.duration_s;
    return (Spell){between(dice, 0, duration_s), duration_s * about(dice, 0.01, 2)};
}

/* A pool with room to spare for a healthy server. */
static unsigned ample_pool(const Scenario *scenario)
{
    return (unsigned)(4 * scenario->load.rate *
                          (scenario->server.backends->service_s + 2 * scenario->network.delay_s) +
                      10);
}

static void make_closed(uint64_t *dice, Scenario *scenario)
{
    Backend *backend = scenario->server.backends;
    double count = scenario->load.rate * scenario->load.duration_s;
    scenario->load.connections = (unsigned)about(dice, 1, 20);
    backend->service_s = scenario->load.duration_s * scenario->load.connections /
                         fmax(count, 5 * scenario->load.connections);
    backend->workers = 0;
    scenario->load.rate = 0;
}

static void overload(uint64_t *dice, Scenario *scenario)
{
    Backend *backend = scenario->server.backends;
    backend->workers = (unsigned)about(dice, 1, 5);
    backend->service_s = backend->workers * about(dice, 1.5, 5) / scenario->load.rate;
}

/* Anything that the load, the server, the network or the machine can do. */
static Scenario unruly(uint64_t seed, uint64_t *dice)
{
    Scenario scenario = healthy(seed, dice);
    LoadModel *load = &scenario.load;
    ServerModel *server = &scenario.server;
    if (one_in(dice, 4))
        overload(dice, &scenario);
    load->connections = one_in(dice, 2) ? 0 : (unsigned)about(dice, 1, 100);
    load->poisson = one_in(dice, 4);
    load->rate_end = one_in(dice, 6) ? load->rate * about(dice, 0.2, 3) : 0;
    load->timeout_s = load->duration_s * about(dice, 0.05, 5);
    load->posts = one_in(dice, 4);
    load->minor_percent = !load->posts && one_in(dice, 5) ? 20 : 0;
    load->depth = one_in(dice, 5) ? (unsigned)about(dice, 2, 9) : 1;
    server->body_after_s = one_in(dice, 4) ? about(dice, 0.0001, 0.05) : 0;
    server->backends->error_share = one_in(dice, 4) ? about(dice, 0.005, 0.5) : 0;
    server->backends->shed_after_s = one_in(dice, 5) ? about(dice, 0.001, 0.5) : 0;
    server->stalls[0] = one_in(dice, 3) ? some_spell(dice, &scenario) : (Spell){0};
    server->idle_close_s = one_in(dice, 6) ? about(dice, 0.06, 1) : 0;
    server->requests_per_connection = one_in(dice, 6) ? (unsigned)about(dice, 1, 20) : 0;
    server->drop_share = one_in(dice, 6) ? about(dice, 0.01, 0.3) : 0;
    scenario.network.loss_share = one_in(dice, 4) ? about(dice, 0.01, 0.5) : 0;
    if (one_in(dice, 4)) {
        *load = (LoadModel){load->rate, .duration_s = load->duration_s,
                            .timeout_s = load->timeout_s, .interval_s = load->interval_s};
        make_closed(dice, &scenario);
    }
    return scenario;
}

static bool percentiles_agree(const Histogram *measured, const Histogram *truth)
{
    static const double PERCENTS[] = {0.001, 10, 25, 50, 75, 90, 95, 99, 99.9, 100};
    bool agree = measured->total == truth->total;
    for (size_t i = 0; agree && truth->total && i < COUNT_OF(PERCENTS); i++) {
        double true_us = histogram_percentile_us(truth, PERCENTS[i]);
        agree =
            fabs(histogram_percentile_us(measured, PERCENTS[i]) - true_us) <= 1 + true_us / 1000;
    }
    return agree;
}

TEST(the_ledger_and_each_percentile_are_the_truth)
{
    FOR_EACH_SEED(seed)
    {
        uint64_t dice = seed;
        Scenario scenario = unruly(seed, &dice);
        /* A late reader knows each arrival only where responses have stamps, one to a read. */
        bool is_paused =
            scenario.load.depth <= 1 && scenario.network.loss_share == 0 && one_in(&dice, 3);
        if (is_paused)
            scenario.machine.pauses[0] = some_spell(&dice, &scenario);
        TrueRun truth;
        Result *result = run(&scenario, &truth);
        const Tally *tally = &result->tally;
        require(counts_total(&tally->counts) == result->scheduled, &scenario, result);
        require(tally->counts.outcomes[OUTCOME_OK] == truth.ok, &scenario, result);
        require(tally->counts.outcomes[OUTCOME_BAD_RESPONSE] == truth.bad, &scenario, result);
        require(percentiles_agree(&tally->ok_latency, &truth.ok_latency), &scenario, result);
        if (!is_paused && !tally->counts.outcomes[OUTCOME_FAILED])
            require(percentiles_agree(&tally->first_byte, &truth.first_byte), &scenario, result);
        if (scenario.load.posts)
            require(truth.received <= result->scheduled && !result->connections.retries, &scenario,
                    result);
        true_run_free(&truth);
        result_free(result);
    }
    conclude();
}

TEST(nothing_crashes_or_hangs_a_run_or_outgrows_its_pool)
{
    FOR_EACH_SEED(seed)
    {
        uint64_t dice = ~seed;
        Scenario scenario = unruly(seed, &dice);
        LoadModel *load = &scenario.load;
        load->threads = (unsigned)about(&dice, 1, 5);
        load->max_connections = (unsigned)about(&dice, 1, 200);
        load->warmup_s = one_in(&dice, 4) ? about(&dice, 0.1, 2) : 0;
        load->deadline_s = one_in(&dice, 4) ? about(&dice, 0.001, 1) : 0;
        load->deadline_abort = load->deadline_s > 0 && one_in(&dice, 2);
        load->connect_each = load->depth <= 1 && one_in(&dice, 5);
        load->requests = one_in(&dice, 5) ? (uint64_t)about(&dice, 1, 300) : 0;
        scenario.server.outage = one_in(&dice, 3) ? some_spell(&dice, &scenario) : (Spell){0};
        scenario.server.garbage_share = one_in(&dice, 3) ? about(&dice, 0.01, 1) : 0;
        scenario.server.answers_twice = one_in(&dice, 20);
        scenario.server.served_connections = one_in(&dice, 10) ? (unsigned)about(&dice, 1, 20) : 0;
        scenario.machine.pauses[0] = one_in(&dice, 4) ? some_spell(&dice, &scenario) : (Spell){0};
        scenario.machine.starved = one_in(&dice, 6) ? some_spell(&dice, &scenario) : (Spell){0};
        scenario.machine.interrupt_at_s =
            one_in(&dice, 6) ? between(&dice, 0, load->duration_s) : 0;
        if (load->requests && load->rate_end == 0 && one_in(&dice, 2))
            load->duration_s = 0;
        TrueRun truth;
        Result *result = run(&scenario, &truth);
        require(counts_total(&result->tally.counts) == result->scheduled, &scenario, result);
        require(truth.most_open <= (load->connections ? load->connections : load->max_connections),
                &scenario, result);
        require(!(result->rate_ratio > 1 || result->rate_ratio < 0), &scenario, result);
        true_run_free(&truth);
        result_free(result);
    }
    conclude();
}

TEST(a_healthy_server_holds_999_times_in_1000)
{
    uint64_t misjudged = 0;
    FOR_EACH_SEED(seed)
    {
        uint64_t dice = seed + 1000000;
        Scenario scenario = healthy(seed, &dice);
        unsigned kind = (unsigned)(seed % 8);
        scenario.load.poisson = kind == 0;
        scenario.load.rate_end = kind == 1 ? 2 * scenario.load.rate : 0;
        scenario.server.backends->workers *= kind <= 1 ? 2 : 1;
        scenario.load.connections = kind == 2 ? ample_pool(&scenario) : 0;
        scenario.load.minor_percent = kind == 3 ? 20 : 0;
        if (kind == 4)
            make_closed(&dice, &scenario);
        Result *result = run(&scenario, NULL);
        if (result->verdict.status != VERDICT_HELD && result->scheduled >= 40 && misjudged++ < 12)
            describe("a healthy server did not hold", &scenario, result);
        result_free(result);
    }
    print_message("%" PRIu64 " of %" PRIu64 " healthy servers were misjudged\n", misjudged,
                  seed_count);
    assert_true(misjudged <= 1 + seed_count / 1000);
}

/* Adds one fault that takes no work off the server, and so can only make things worse. */
static Scenario worsen(Scenario scenario, uint64_t *dice)
{
    if (one_in(dice, 3))
        scenario.server.backends->error_share += about(dice, 0.01, 0.3);
    else
        scenario.server.stalls[1] = some_spell(dice, &scenario);
    return scenario;
}

/* Held is best and held with errors next. The others are all not valid. */
static int rank_of(const Result *result)
{
    return result->verdict.valid ? (int)result->verdict.status : VERDICT_OVERLOADED;
}

/* With limits just tight enough for `better` to fail, `worse` must fail too. */
static bool passes_a_gate_that_fails(const Result *better, const Result *worse)
{
    static const double PERCENTS[] = {50, 90, 99, 100};
    for (size_t i = 0; i < COUNT_OF(PERCENTS); i++)
        if (statistic_judged_us(STATISTIC_AT(PERCENTS[i]), &worse->tally) * 1.002 + 2 <
            statistic_judged_us(STATISTIC_AT(PERCENTS[i]), &better->tally))
            return true;
    return counts_error_rate(&worse->tally.counts) < counts_error_rate(&better->tally.counts);
}

TEST(a_worse_server_never_looks_better)
{
    uint64_t short_runs = 0, misses = 0;
    FOR_EACH_SEED(seed)
    {
        uint64_t dice = seed + 2000000;
        Scenario scenario = healthy(seed, &dice);
        if (one_in(&dice, 3))
            overload(&dice, &scenario);
        scenario.load.connections = one_in(&dice, 3) ? ample_pool(&scenario) : 0;
        if (one_in(&dice, 5))
            make_closed(&dice, &scenario);
        scenario.server.stalls[0] = one_in(&dice, 2) ? some_spell(&dice, &scenario) : (Spell){0};
        /* A closed loop that is held up sends fewer requests, and may meet fewer errors by luck. */
        if (scenario.load.rate > 0 && one_in(&dice, 4))
            scenario.server.backends->error_share = about(&dice, 0.01, 0.1);
        Scenario other = worsen(scenario, &dice);
        Result *better = run(&scenario, NULL), *worse = run(&other, NULL);
        /*
         * A stall that begins before the first response cannot be told from a slower server. If the
         * server is behind anyway it stays not valid, but its ratio may gain.
         */
        double first_s =
            histogram_percentile_us(&better->tally.latency, 0.001) / 1e6 + 1 / other.load.rate;
        bool hides_speed = !better->shape.closed && !better->verdict.valid &&
                           other.server.stalls[1].length_s > 0 &&
                           other.server.stalls[1].at_s < first_s;
        double slack = hides_speed ? 1 : 1e-9;
        bool looks_better = rank_of(worse) < rank_of(better) ||
                            worse->rate_ratio > better->rate_ratio + slack ||
                            worse->ok_rate > better->ok_rate + slack * other.load.rate;
        if (is_short(&other, worse)) {
            short_runs++;
            misses += looks_better;
        } else if (looks_better) {
            complain("a worse server looks better", &other, worse);
            complain("than this one", &scenario, better);
        }
        /* A closed loop sends other requests once it is held up, so its samples are not the same.
         */
        if (!better->shape.closed)
            require(!passes_a_gate_that_fails(better, worse), &other, worse);
        result_free(better);
        result_free(worse);
    }
    conclude_short_runs(misses, short_runs);
    conclude();
}

/* Plants a culprit in a healthy scenario, and says which. */
static Limit plant(uint64_t *dice, Scenario *scenario)
{
    LoadModel *load = &scenario->load;
    Backend *backend = scenario->server.backends;
    backend->service_s = fmin(backend->service_s, load->duration_s / 20);
    load->connections = one_in(dice, 2) ? ample_pool(scenario) : 0;
    load->timeout_s = 1000;
    Spell ending = {load->duration_s * between(dice, 0.3, 0.7), load->duration_s};
    switch (random_below(random_next(dice), 8)) {
    case 0:
        overload(dice, scenario);
        return LIMIT_SERVER;
    case 1:
        scenario->server.stalls[0] = ending;
        return LIMIT_SERVER;
    case 2: /* one of two backends */
        overload(dice, scenario);
        backend->service_s *= 3;
        scenario->server.backends[1] = (Backend){.service_s = 0.001};
        scenario->server.backend_count = 2;
        return LIMIT_SERVER;
    case 3:
        load->connections = (unsigned)about(dice, 1, 12);
        *backend = (Backend){.service_s = load->connections * about(dice, 2, 5) / load->rate,
                             .variation = backend->variation};
        return LIMIT_CONNECTIONS;
    case 4:
        scenario->machine.send_s = about(dice, 1.5, 5) / load->rate;
        return LIMIT_GENERATOR;
    case 5:
        scenario->machine.pauses[0] = ending;
        return LIMIT_GENERATOR;
    case 6:
        backend->error_share = between(dice, 0.4, 1);
        return LIMIT_ERRORS;
    default:
        scenario->server.outage = ending;
        return LIMIT_ERRORS;
    }
}

TEST(a_planted_culprit_is_named_alone_or_as_one_of_two)
{
    uint64_t alone = 0, short_runs = 0, misses = 0;
    FOR_EACH_SEED(seed)
    {
        uint64_t dice = seed + 3000000;
        Scenario scenario = healthy(seed, &dice);
        Limit culprit = plant(&dice, &scenario);
        Result *result = run(&scenario, NULL);
        const Verdict *verdict = &result->verdict;
        short_runs += is_short(&scenario, result);
        if (is_short(&scenario, result) && verdict->valid)
            misses++;
        else if (verdict->limit != culprit && verdict->also != culprit)
            complain(LIMIT_KEYS[culprit], &scenario, result);
        alone += verdict->limit == culprit && !verdict->also;
        result_free(result);
    }
    print_message("%" PRIu64 " of %" PRIu64 " culprits were named alone\n", alone, seed_count);
    conclude_short_runs(misses, short_runs);
    conclude();
}

int main(int argc, char **argv)
{
    seed_count = argc > 1 ? strtoull(argv[1], NULL, 10) : seed_count;
    first_seed = argc > 2 ? strtoull(argv[2], NULL, 10) : 0;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_ledger_and_each_percentile_are_the_truth),
        cmocka_unit_test(nothing_crashes_or_hangs_a_run_or_outgrows_its_pool),
        cmocka_unit_test(a_healthy_server_holds_999_times_in_1000),
        cmocka_unit_test(a_worse_server_never_looks_better),
        cmocka_unit_test(a_planted_culprit_is_named_alone_or_as_one_of_two),
    };
    if (argc > 3)
        cmocka_set_test_filter(argv[3]);
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    printf("%" PRIu64 " simulated runs\n", run_count);
    return failed;
}
