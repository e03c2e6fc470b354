#include "report/text/wrk.h"

#include <math.h>
#include <stdio.h>

#include "base/memory.h"
#include "base/units.h"
#include "report/text/hgrm.h"
#include "result/thread_rate.h"

typedef struct {
    double step;
    const char *units[6]; /* ends with NULL */
} Scale;

static const Scale MICROSECONDS = {1000, {"us", "ms"}};
static const Scale SECONDS = {60, {"s", "m"}};
static const Scale METRIC = {1000, {"", "k", "M", "G", "T"}};
static const Scale BINARY = {1024, {"B", "KB", "MB", "GB", "TB"}};

typedef struct {
    double amount;
    const char *unit;
} Scaled;

/* wrk moves to the next unit early, at 85% of it. */
static Scaled scale(double amount, const Scale *by)
{
    const char *const *unit = by->units;
    for (; unit[1] && amount >= 0.85 * by->step; unit++)
        amount /= by->step;
    return (Scaled){amount, *unit};
}

static Scaled scale_time(double time_us)
{
    return time_us >= 1e6 ? scale(time_us / 1e6, &SECONDS) : scale(time_us, &MICROSECONDS);
}

/* Numbers line up at their right edge, and the unit takes two columns. */
static void column(Buffer *out, int width, Scaled value)
{
    buffer_printf(out, "%*.2f%-2s", width - 2, value.amount, isnan(value.amount) ? "" : value.unit);
}

typedef struct {
    double mean, stdev, max;
    double within_stdev; /* the share of samples that lie within one deviation of the mean */
} Spread;

static Spread spread_of(const Histogram *samples)
{
    Summary summary = histogram_summary(samples);
    Spread spread = {summary.mean, summary.stdev, summary.max, NAN};
    if (samples->total) {
        uint32_t low = histogram_bucket((uint64_t)ceil(fmax(0, summary.mean - summary.stdev)));
        uint32_t high = histogram_bucket((uint64_t)(summary.mean + summary.stdev));
        uint64_t within =
            histogram_count_below(samples, high + 1) - histogram_count_below(samples, low);
        spread.within_stdev = (double)within / (double)samples->total;
    }
    return spread;
}

static Spread rate_spread(const Result *result)
{
    Histogram rates = {0};
    thread_rate_record(&rates, result);
    Spread spread = spread_of(&rates);
    histogram_free(&rates);
    return spread;
}

static Scaled scale_rate(double rate)
{
    return scale(rate, &METRIC);
}

static void spread_row(Buffer *out, const char *name, Spread spread, Scaled (*in_units)(double))
{
    buffer_printf(out, "    %-10s", name);
    column(out, 8, in_units(spread.mean));
    column(out, 10, in_units(spread.stdev));
    column(out, 9, in_units(spread.max));
    buffer_printf(out, "%8.2f%%\n", 100 * spread.within_stdev);
}

static void percentile_rows(Buffer *out, const Histogram *histogram, size_t count, int decimals)
{
    static const double PERCENTS[] = {50, 75, 90, 99, 99.9, 99.99, 99.999, 100};
    for (size_t i = 0; i < count && i < COUNT_OF(PERCENTS); i++) {
        buffer_printf(out, "%7.*f%%", decimals, PERCENTS[i]);
        column(out, 10, scale_time(histogram_percentile_us(histogram, PERCENTS[i])));
        buffer_printf(out, "\n");
    }
}

static void wrk2_distribution(Buffer *out, const char *name, const Histogram *histogram)
{
    buffer_printf(out, "  Latency Distribution (HdrHistogram - %s)\n", name);
    percentile_rows(out, histogram, SIZE_MAX, 3);
    buffer_printf(out, "\n  Detailed Percentile spectrum:\n");
    hgrm_append(out, histogram);
    buffer_printf(out, "----------------------------------------------------------\n");
}

static void distributions(Buffer *out, const Result *result, const TextStyle *style)
{
    if (style->uncorrected || (style->spectrum && !result->shape.closed)) {
        wrk2_distribution(out, "Recorded Latency", &result->tally.latency);
    } else if (style->spectrum) {
        buffer_printf(out, "  Latency Distribution\n");
        percentile_rows(out, &result->tally.latency, 4, 0);
    }
    if (style->uncorrected) {
        buffer_printf(out, "\n");
        wrk2_distribution(
            out, "Uncorrected Latency (measured without taking delayed starts into account)",
            &result->tally.service);
    }
}

static void totals(Buffer *out, const Result *result)
{
    const Counts *counts = &result->tally.counts;
    const uint64_t *errors = counts->errors;
    double duration_s = (double)result->duration_ns / NS_PER_S;
    Scaled took = scale_time(duration_s * 1e6), read = scale((double)counts->bytes, &BINARY);
    buffer_printf(out, "  %lu requests in %.2f%s, %.2f%s read\n", counts_responses(counts),
                  took.amount, took.unit, read.amount, read.unit);
    if (errors[ERROR_CONNECT] || errors[ERROR_READ] || errors[ERROR_WRITE] || errors[ERROR_TIMEOUT])
        buffer_printf(out, "  Socket errors: connect %lu, read %lu, write %lu, timeout %lu\n",
                      errors[ERROR_CONNECT], errors[ERROR_READ], errors[ERROR_WRITE],
                      errors[ERROR_TIMEOUT]);
    if (errors[ERROR_NON_2XX_3XX])
        buffer_printf(out, "  Non-2xx or 3xx responses: %lu\n", errors[ERROR_NON_2XX_3XX]);

    /* Without a window there was no response either, and wrk's readers expect a number. */
    buffer_printf(out, "Requests/sec: %9.2f\n", fmax(0, result_requests_per_sec(result)));
    Scaled flow = scale(duration_s > 0 ? (double)counts->bytes / duration_s : 0, &BINARY);
    buffer_printf(out, "Transfer/sec: %*.2f%s\n", 11 - (int)strlen(flow.unit), flow.amount,
                  flow.unit);
}

void wrk_report(Buffer *out, const Result *result, int64_t planned_ns, const TextStyle *style)
{
    Scaled planned =
        scale((double)(planned_ns ? planned_ns : result->duration_ns) / NS_PER_S, &SECONDS);
    int decimals = planned.amount < 0.85 ? 3 : 0; /* wrk has no run shorter than a second */
    buffer_printf(out, "Running %.*f%s test @ %s\n", decimals, planned.amount, planned.unit,
                  result->url);
    buffer_printf(out, "  %u threads and %u connections\n", result->shape.threads,
                  result->shape.connections);
    buffer_printf(out, "  Thread Stats   Avg      Stdev     Max   +/- Stdev\n");
    spread_row(out, "Latency", spread_of(&result->tally.latency), scale_time);
    spread_row(out, "Req/Sec", rate_spread(result), scale_rate);
    distributions(out, result, style);
    totals(out, result);
}
