#include "bench/score/score.h"

#include <math.h>
#include <stdlib.h>

#include "analysis/verdict.h"
#include "result/statistic.h"

const char *const FLAG_WORDS[FLAG_COUNT] = {
    [FLAG_NONE] = "",
    [FLAG_MISSED_RATE] = "missed the rate",
    [FLAG_GENERATOR] = "missed the rate: the generator was the limit, not the server",
    [FLAG_CONNECTIONS] = "missed the rate: every connection was busy",
    [FLAG_SERVER] = "missed the rate: the server was the limit",
    [FLAG_ERRORS] = "missed the rate: too many errors",
    [FLAG_NOT_OK] = "over 1% of its requests were not ok",
    [FLAG_INTERRUPTED] = "interrupted",
    [FLAG_BROKEN_MERGE] = "its shards are not one whole run",
    [FLAG_NO_COST] = "its CPU cost is unknown",
    [FLAG_NO_LATENCY] = "its latency is unknown",
};

/* How many powers of ten above the best value a latency earns nothing. */
static const double DECADES[TERM_COUNT] = {[TERM_P99] = 3, [TERM_P99_9] = 3, [TERM_MEAN] = 1};

/* Histograms count whole microseconds, so a 0 is a time below this one. */
#define LEAST_LATENCY_US 1.0

Flag flag_of_limit(Limit limit)
{
    static const Flag OF_LIMIT[LIMIT_COUNT] = {[LIMIT_NONE] = FLAG_MISSED_RATE,
                                               [LIMIT_GENERATOR] = FLAG_GENERATOR,
                                               [LIMIT_CONNECTIONS] = FLAG_CONNECTIONS,
                                               [LIMIT_SERVER] = FLAG_SERVER,
                                               [LIMIT_ERRORS] = FLAG_ERRORS};
    return OF_LIMIT[limit];
}

static Flag flag_of_result(const Result *result)
{
    if (result->interrupted)
        return FLAG_INTERRUPTED;
    return result->verdict.valid ? FLAG_NONE : flag_of_limit(result->verdict.limit);
}

void figures_count_failures(Figures *figures, const Counts *counts, const Histogram *ok_latency)
{
    static const Statistic OF_TERM[TERM_COUNT] = {[TERM_P99] = {.percent = 99},
                                                  [TERM_P99_9] = {.percent = 99.9},
                                                  [TERM_MEAN] = {.kind = STATISTIC_MEAN}};
    for (Term term = TERM_P99; term < TERM_COUNT; term++)
        figures->value_us[term] = fmax(figures->value_us[term],
                                       statistic_judged_in_us(OF_TERM[term], counts, ok_latency));
}

Figures figures_of_result(const Result *result)
{
    const ServerCost *cost = &result->server;
    double cpu_us = cost->asked && cost->cpu_per_req_us > 0 ? cost->cpu_per_req_us : NAN;
    Figures figures = {
        .value_us = {[TERM_CPU] = cpu_us, [TERM_P99] = NAN, [TERM_P99_9] = NAN, [TERM_MEAN] = NAN},
        .offered_rate = result->target_rate,
        .ok_rate = result->ok_rate,
        .rate_ratio = result->rate_ratio,
        .memory_bytes = cost->asked ? cost->peak_memory_bytes : NAN,
        .flag = flag_of_result(result),
    };
    figures_count_failures(&figures, &result->tally.counts, &result->tally.ok_latency);
    return figures;
}

static size_t count_unflagged(const Standing *standings, size_t count)
{
    size_t unflagged = 0;
    for (size_t i = 0; i < count; i++)
        unflagged += standings[i].figures.flag == FLAG_NONE;
    return unflagged;
}

static bool cost_is_left_out(const Standing *standings, size_t count, CostRule rule)
{
    bool none_held = !count_unflagged(standings, count);
    size_t with = 0, without = 0;
    for (size_t i = 0; i < count; i++)
        if (none_held || standings[i].figures.flag == FLAG_NONE)
            ++*(isnan(standings[i].figures.value_us[TERM_CPU]) ? &without : &with);
    return rule == COST_UNLESS_ONE_LACKS_IT ? without > 0 : with == 0;
}

static Weights without_cost(const Weights *weights)
{
    double latency_share = weights->of[TERM_P99] + weights->of[TERM_P99_9] + weights->of[TERM_MEAN];
    if (latency_share == 0)
        return without_cost(&WEIGHTS_STANDARD);
    Weights rest = {0};
    for (Term term = TERM_P99; term < TERM_COUNT; term++)
        rest.of[term] = weights->of[term] / latency_share;
    return rest;
}

static double term_value(Term term, double value_us, double best_us)
{
    if (isnan(value_us) || isnan(best_us))
        return NAN;
    if (isinf(value_us))
        return 0;
    if (term == TERM_CPU)
        return fmin(1, best_us / value_us);
    double times = fmax(value_us, LEAST_LATENCY_US) / fmax(best_us, LEAST_LATENCY_US);
    return fmin(1, fmax(0, 1 - log10(times) / DECADES[term]));
}

static void score_one(Standing *standing, const Yardstick *yardstick)
{
    const Figures *figures = &standing->figures;
    double held = figures->ok_rate / (VERDICT_VALID_SHARE * figures->offered_rate), sum = 0;
    standing->rate_factor = held > 1 ? 1 : held;
    for (Term term = 0; term < TERM_COUNT; term++) {
        double weight = yardstick->weights.of[term];
        double value =
            weight > 0 ? term_value(term, figures->value_us[term], yardstick->best_us[term]) : 0;
        sum += standing->points[term] = 100 * standing->rate_factor * weight * value;
    }
    standing->score = round(100 * sum) / 100;
}

static void flag_gaps(Figures *figures, const Weights *weights)
{
    for (Term term = 0; term < TERM_COUNT && figures->flag == FLAG_NONE; term++)
        if (weights->of[term] > 0 && isnan(figures->value_us[term]))
            figures->flag = term == TERM_CPU ? FLAG_NO_COST : FLAG_NO_LATENCY;
    if (figures->flag == FLAG_NONE && !(figures->ok_rate > 0 && figures->offered_rate > 0))
        figures->flag = FLAG_MISSED_RATE;
}

static int best_first(const void *first, const void *second)
{
    const Standing *a = first, *b = second;
    bool a_flagged = a->figures.flag != FLAG_NONE, b_flagged = b->figures.flag != FLAG_NONE;
    if (a_flagged != b_flagged)
        return a_flagged ? 1 : -1;
    double a_score = isnan(a->score) ? -1 : a->score, b_score = isnan(b->score) ? -1 : b->score;
    if (a_score != b_score)
        return a_score < b_score ? 1 : -1;
    return (a->index > b->index) - (a->index < b->index);
}

Yardstick score_rank(Standing *standings, size_t count, const Weights *weights, CostRule rule)
{
    /* Failing its costliest requests saves a server CPU, so losing the latency terms is not enough.
     */
    for (size_t i = 0; i < count; i++) {
        Figures *figures = &standings[i].figures;
        if (figures->flag == FLAG_NONE && isinf(figures->value_us[TERM_P99]))
            figures->flag = FLAG_NOT_OK;
    }
    Yardstick yardstick = {.weights = *weights, .best_us = {NAN, NAN, NAN, NAN}};
    yardstick.latency_alone = weights->of[TERM_CPU] > 0 && cost_is_left_out(standings, count, rule);
    if (yardstick.latency_alone)
        yardstick.weights = without_cost(weights);
    for (size_t i = 0; i < count; i++)
        flag_gaps(&standings[i].figures, &yardstick.weights);

    size_t ranked = count_unflagged(standings, count);
    yardstick.none_held = !ranked;
    for (size_t i = 0; i < count; i++) {
        const Figures *figures = &standings[i].figures;
        if (ranked && figures->flag != FLAG_NONE)
            continue;
        for (Term term = 0; term < TERM_COUNT; term++)
            yardstick.best_us[term] = fmin(yardstick.best_us[term], figures->value_us[term]);
    }
    for (size_t i = 0; i < count; i++)
        score_one(&standings[i], &yardstick);

    qsort(standings, count, sizeof *standings, best_first);
    for (size_t i = 0; i < count; i++) {
        bool tied = i > 0 && standings[i].score == standings[i - 1].score;
        standings[i].rank = i >= ranked ? 0 : tied ? standings[i - 1].rank : i + 1;
    }
    return yardstick;
}
