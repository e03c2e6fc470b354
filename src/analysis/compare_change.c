/* One measure's change and its interval: Welch's t, on the measure's scale. */
#include <math.h>
#include <stdlib.h>

#include "analysis/compare.h"
#include "base/memory.h"

const char *const FINDING_KEYS[FINDING_COUNT] = {"unknown", "noise", "better", "worse"};

/* A lone run cannot see how it differs from the next, so it is never taken as surer than this. */
#define LONE_RUN_DEVIATION 0.01

/* From this percentile up, stalls that hit every entry of a mix matter more than chance. */
#define TAIL_PERCENT 90

/* With t = sqrt(freedom) tan(angle), Student's density is cos(angle) ^ (freedom - 1). */
static double student_factor(double freedom)
{
    freedom = fmax(1, fmin(freedom, 1000));
    double whole = sqrt(M_PI) / 2 * exp(lgamma(freedom / 2) - lgamma((freedom + 1) / 2));
    double width = whole / 500, wanted = COMPARE_CONFIDENCE * whole;
    for (unsigned slice = 0;; slice++) {
        double height = pow(cos((slice + 0.5) * width), freedom - 1);
        if (height * width >= wanted)
            return sqrt(freedom) * tan(slice * width + wanted / height);
        wanted -= height * width;
    }
}

typedef struct {
    double mean; /* NAN if any run lacks the measure */
    double count;
    Spread between, chance; /* of one run's value */
} Estimate;

static Estimate estimate(const Measure *measure, Side side)
{
    Estimate sum = {.count = (double)side.count, .chance = {0, INFINITY}};
    double *values = memory_new(side.count, sizeof *values);
    for (size_t i = 0; i < side.count; i++) {
        values[i] = measure_to_scale(measure, measure_value(measure, side.runs[i]));
        sum.mean += values[i];
        sum.chance.variance += measure_chance_spread(measure, side.runs[i]).variance / sum.count;
    }
    sum.mean /= sum.count;
    sum.between = spread_of(values, side.count);
    free(values);
    return sum;
}

/* A few runs can agree more closely than chance allows, and that is luck. */
static Spread spread_of_mean(Spread between, const Estimate *side)
{
    return (Spread){fmax(between.variance, side->chance.variance) / side->count, between.freedom};
}

static Spread lone_run_spread(const Measure *measure, const Result *result, Spread chance)
{
    /* The timeline covers the whole run, not its entries. */
    bool has_windows = !measure->entry || (measure->statistic.kind != STATISTIC_MEAN &&
                                           measure->statistic.percent >= TAIL_PERCENT);
    Spread spread = chance;
    if (has_windows)
        spread = spread_larger(chance, measure_window_spread(measure, result));
    if (isnan(spread.variance) || !measure_is_ratio(measure))
        return spread;
    return spread_larger(spread, (Spread){pow(LONE_RUN_DEVIATION, 2), INFINITY});
}

static double half_width(Spread a, Spread b, double most_freedom)
{
    double variance = a.variance + b.variance;
    double freedom =
        pow(variance, 2) / (pow(a.variance, 2) / a.freedom + pow(b.variance, 2) / b.freedom);
    return sqrt(variance) * student_factor(fmin(freedom, most_freedom));
}

static double margin_of(const Measure *measure, Side before, Side after, const Estimate *a,
                        const Estimate *b)
{
    if (before.count == 1 && after.count == 1)
        return half_width(lone_run_spread(measure, before.runs[0], a->chance),
                          lone_run_spread(measure, after.runs[0], b->chance), INFINITY);
    /* A lone run is taken to vary as the other side's runs do. */
    return half_width(spread_of_mean(before.count > 1 ? a->between : b->between, a),
                      spread_of_mean(after.count > 1 ? b->between : a->between, b),
                      a->count + b->count - 2);
}

static double value_of(const Measure *measure, double scaled)
{
    if (!measure_is_ratio(measure))
        return scaled;
    return scaled < measure_to_scale(measure, 0) + 1e-9 ? 0 : exp(scaled);
}

Change compare_measure(const Measure *measure, Side before, Side after)
{
    Estimate a = estimate(measure, before), b = estimate(measure, after);
    double shift = b.mean - a.mean;
    double margin = isnan(shift) ? NAN : margin_of(measure, before, after, &a, &b);
    Change change = {*measure,
                     value_of(measure, a.mean),
                     value_of(measure, b.mean),
                     shift,
                     shift - margin,
                     shift + margin,
                     FINDING_UNKNOWN};
    if (measure_is_ratio(measure)) {
        change.change = expm1(change.change);
        change.low = expm1(change.low);
        change.high = expm1(change.high);
    }
    if (fabs(shift) <= margin)
        change.finding = FINDING_NOISE;
    else if (!isnan(margin))
        change.finding =
            (shift > 0) == (measure->kind == MEASURE_RATE) ? FINDING_BETTER : FINDING_WORSE;
    return change;
}
