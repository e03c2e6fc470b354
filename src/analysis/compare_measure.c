#include "analysis/compare_measure.h"

#include <math.h>

#include "analysis/gate.h"
#include "base/memory.h"
#include "base/units.h"

/* Few and long, so that neighbours are near to independent. */
enum { MAX_WINDOWS = 10 };

/* Stands for 0 on the logarithmic scale. */
#define LEAST_VALUE 1e-3

static const char *const KIND_NAMES[MEASURE_KIND_COUNT] = {NULL, "rate", "error_rate", "cpu",
                                                           "memory"};
static const Spread NO_SPREAD = {NAN, NAN};

bool measure_parse(Span name, Measure *measure)
{
    for (measure->kind = MEASURE_KIND_COUNT - 1; measure->kind > MEASURE_LATENCY; measure->kind--)
        if (span_equal_nocase(name, span_of(KIND_NAMES[measure->kind])))
            return true;
    return statistic_parse(name, &measure->statistic);
}

char *measure_name(const Measure *measure)
{
    if (measure->kind == MEASURE_LATENCY)
        return statistic_name(measure->statistic, measure->entry);
    return memory_printf("%s%s%s", measure->entry ? measure->entry : "", measure->entry ? ":" : "",
                         KIND_NAMES[measure->kind]);
}

double measure_value(const Measure *measure, const Result *result)
{
    const Tally *tally = gate_tally(result, measure->entry);
    switch (measure->kind) {
    case MEASURE_LATENCY:
        return statistic_us(measure->statistic, &tally->latency);
    case MEASURE_RATE:
        return result->ok_rate;
    case MEASURE_ERROR_RATE:
        return counts_error_rate(&tally->counts);
    case MEASURE_SERVER_CPU:
        return result->server.cpu_per_req_us;
    default:
        return result->server.peak_memory_bytes;
    }
}

bool measure_is_ratio(const Measure *measure)
{
    return measure->kind != MEASURE_ERROR_RATE;
}

double measure_to_scale(const Measure *measure, double value)
{
    return measure_is_ratio(measure) && !isnan(value) ? log(fmax(value, LEAST_VALUE)) : value;
}

Spread spread_of(const double *values, size_t count)
{
    if (count < 2)
        return NO_SPREAD;
    double mean = 0, squares = 0, freedom = (double)count - 1;
    for (size_t i = 0; i < count; i++)
        mean += values[i] / (double)count;
    for (size_t i = 0; i < count; i++)
        squares += pow(values[i] - mean, 2);
    return (Spread){squares / freedom, freedom};
}

Spread spread_larger(Spread a, Spread b)
{
    return isnan(a.variance) || b.variance > a.variance ? b : a;
}

/* A percentile's rank is binomial, and the histogram turns that into time. */
static double latency_deviation(Statistic statistic, const Histogram *latency)
{
    double total = (double)latency->total;
    if (statistic.kind == STATISTIC_MEAN) {
        Summary summary = histogram_summary(latency);
        return summary.stdev / sqrt(total) / summary.mean;
    }
    double share = statistic.percent / 100;
    double rank = (double)histogram_rank(latency->total, statistic.percent);
    double reach = ceil(2 * sqrt(total * share * (1 - share))) + 1;
    double low = fmax(1, rank - reach), high = fmin(total, rank + reach);
    double ratio = fmax(1, histogram_at_rank_us(latency, (uint64_t)high)) /
                   fmax(1, histogram_at_rank_us(latency, (uint64_t)low));
    /* Two deviations each way, or fewer where the samples end. */
    return log(ratio) / (2 * (high - low) / reach);
}

Spread measure_chance_spread(const Measure *measure, const Result *result)
{
    const Tally *tally = gate_tally(result, measure->entry);
    if (measure->kind == MEASURE_ERROR_RATE) {
        /* Agresti and Caffo's: one more of each outcome, so that no errors is not certainty. */
        double total = (double)counts_total(&tally->counts) + 2;
        double ok = ((double)tally->counts.outcomes[OUTCOME_OK] + 1) / total;
        return (Spread){ok * (1 - ok) / total, INFINITY};
    }
    if (measure->kind == MEASURE_RATE)
        return (Spread){pow((double)tally->counts.outcomes[OUTCOME_OK] + 1, -2), INFINITY};
    if (measure->kind != MEASURE_LATENCY || !tally->latency.total)
        return NO_SPREAD;
    double rounding = fmax(0.001, 1 / fmax(1, measure_value(measure, result)));
    return (Spread){pow(fmax(rounding, latency_deviation(measure->statistic, &tally->latency)), 2),
                    INFINITY};
}

typedef struct {
    Histogram latency;
    Counts counts;
    double arrived_ok, seconds;
} Window;

static void window_add(Window *sum, const Window *part)
{
    histogram_add(&sum->latency, &part->latency);
    counts_add(&sum->counts, &part->counts);
    sum->arrived_ok += part->arrived_ok;
    sum->seconds += part->seconds;
}

static double window_value(const Measure *measure, const Window *window)
{
    double value = counts_error_rate(&window->counts);
    if (measure->kind == MEASURE_LATENCY)
        value = statistic_us(measure->statistic, &window->latency);
    else if (measure->kind == MEASURE_RATE)
        value = window->arrived_ok / window->seconds;
    return measure_to_scale(measure, value);
}

/* A window without a value, or a last row that is a stub, joins its neighbour. */
static size_t cut_windows(const Measure *measure, const Timeline *timeline, Window *windows)
{
    size_t count = 0, rows = timeline->count;
    size_t rows_each = (rows + MAX_WINDOWS - 1) / MAX_WINDOWS;
    /* The first row lacks the answers that are still on their way, which is not variation. */
    for (size_t i = measure->kind == MEASURE_RATE && rows > 2; i < rows; i++) {
        const TimelineRow *row = &timeline->rows[i];
        Window *window = &windows[count];
        timeline_row_latency(row, &window->latency);
        counts_add(&window->counts, &row->stretch.counts);
        window->arrived_ok += (double)row->stretch.arrived_ok;
        window->seconds += (double)(row->stretch.end_ns - row->stretch.start_ns) / NS_PER_S;
        bool is_full = (i + 1) % rows_each == 0 || i + 1 == rows;
        if (is_full && !isnan(window_value(measure, window)) &&
            window->seconds > windows[0].seconds / 2)
            count++;
    }
    if (count)
        window_add(&windows[count - 1], &windows[count]);
    return count;
}

/*
 * The larger of two estimates. The spread between windows misses a tail that one bad window made,
 * and leaving each window out in turn (the jackknife) misses one that several made.
 */
Spread measure_window_spread(const Measure *measure, const Result *result)
{
    /* On a ramp the windows differ by design. */
    if (measure->kind > MEASURE_ERROR_RATE || result->shape.rate_start != result->shape.rate_end)
        return NO_SPREAD;
    Window windows[MAX_WINDOWS + 1] = {0};
    double own[MAX_WINDOWS], without[MAX_WINDOWS];
    size_t count = cut_windows(measure, &result->timeline, windows);
    for (size_t i = 0; i < count; i++) {
        Window rest = {0};
        for (size_t other = 0; other < count; other++)
            if (other != i)
                window_add(&rest, &windows[other]);
        own[i] = window_value(measure, &windows[i]);
        without[i] = window_value(measure, &rest);
        histogram_free(&rest.latency);
    }
    for (size_t i = 0; i < COUNT_OF(windows); i++)
        histogram_free(&windows[i].latency);
    Spread between = spread_of(own, count), jackknife = spread_of(without, count);
    between.variance /= (double)count;
    jackknife.variance *= pow((double)count - 1, 2) / (double)count;
    return spread_larger(between, jackknife);
}
