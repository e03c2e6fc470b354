#include "report/html/axis.h"

#include <math.h>
#include <stdio.h>

#include "base/memory.h"
#include "report/live/progress.h"

/* Keeps rounding from adding a tick to a range that ends on one. */
#define SLACK 1e-9

/* The series ... 0.5, 1, 2, 5, 10 ..., whose member 0 is 1. */
static double round_number(int index)
{
    int decade = (int)floor(index / 3.0);
    return (double[]){1, 2, 5}[index - 3 * decade] * pow(10, decade);
}

/* The first member that is at least the value. */
static int round_index(double value)
{
    int index = 3 * (int)floor(log10(value));
    while (round_number(index) < value * (1 - SLACK))
        index++;
    return index;
}

static void add_multiples(Axis *axis, double step)
{
    double first = ceil(axis->low / step - SLACK);
    while (axis->tick_count < AXIS_MAX_TICKS &&
           first + axis->tick_count <= axis->high / step + SLACK) {
        axis->ticks[axis->tick_count] = (first + axis->tick_count) * step + 0.0;
        axis->tick_count++;
    }
}

static void fit_linear(Axis *axis, double most, unsigned gaps)
{
    most = most > 0 ? fmax(most, 1e-9) : axis->kind == AXIS_SHARE ? 0.01 : 1;
    double step = round_number(round_index(most / gaps));
    /* A rate just over a round number, as a held one often is, should not halve the picture. */
    axis->high = ceil(most / step - SLACK) * step;
    if (most < axis->high - 0.5 * step)
        axis->high = fmin(axis->high, most * 1.05);
    add_multiples(axis, step);
}

static void fit_clock(Axis *axis, double least, double most, unsigned gaps)
{
    static const double STEPS_S[] = {10,   15,   30,   60,    120,   300,   600,  900,
                                     1800, 3600, 7200, 10800, 21600, 43200, 86400};
    axis->low = least > 0 ? least : 0;
    axis->high = most > axis->low ? most : axis->low + 1;
    double needed = fmax((axis->high - axis->low) / gaps, 1e-3);
    double step = needed > 5 ? 86400 * round_number(round_index(needed / 86400))
                             : round_number(round_index(needed));
    for (size_t i = COUNT_OF(STEPS_S); needed > 5 && i-- > 0 && STEPS_S[i] >= needed;)
        step = STEPS_S[i];
    add_multiples(axis, step);
}

static void fit_logarithmic(Axis *axis, double least, double most, unsigned gaps)
{
    int low = round_index(fmax(least, 1) * (1 + 4 * SLACK)) - 1, high = round_index(fmax(most, 1));
    high = high > low + 1 ? high : low + 2;
    if (axis->kind == AXIS_PERCENTILE)
        high = high < 3 ? 3 : high;
    axis->low = round_number(low);
    axis->high = round_number(high);
    int stride = high - low <= (int)gaps && axis->kind == AXIS_LATENCY ? 1 : 3;
    while (high / stride - (low + stride - 1) / stride > (int)gaps)
        stride += 3;
    for (int index = low; index <= high; index++) {
        /* One tick alone gives no scale, so a range with a single decade shows its ends. */
        bool sparse = high / stride - (low + stride - 1) / stride < 1 && axis->kind == AXIS_LATENCY;
        if (sparse ? index == low || index == high : index % stride == 0)
            axis->ticks[axis->tick_count++] = round_number(index);
    }
}

Axis axis_fit(AxisKind kind, double least, double most, unsigned most_ticks)
{
    Axis axis = {.kind = kind};
    unsigned gaps = (unsigned)fmax(1, fmin(most_ticks, AXIS_MAX_TICKS) - 1);
    most = isnan(most) ? most : fmin(most, 1e18);
    least = isnan(least) ? least : fmin(least, fmax(most, 0));
    if (kind == AXIS_CLOCK)
        fit_clock(&axis, least, most, gaps);
    else if (kind == AXIS_LATENCY || kind == AXIS_PERCENTILE)
        fit_logarithmic(&axis, kind == AXIS_LATENCY ? least : 1, most, gaps);
    else
        fit_linear(&axis, most, gaps);
    return axis;
}

double axis_place(const Axis *axis, double value)
{
    double place = axis->kind == AXIS_LATENCY || axis->kind == AXIS_PERCENTILE
                       ? log(fmax(value, 1) / axis->low) / log(axis->high / axis->low)
                       : (value - axis->low) / (axis->high - axis->low);
    return fmin(1, fmax(0, place));
}

static Figure in_thousands(double value, const char *const suffixes[3])
{
    int power = value >= 1e6 ? 2 : value >= 1e3 ? 1 : 0;
    Figure figure;
    snprintf(figure.text, sizeof figure.text, "%g%s", value / pow(1e3, power), suffixes[power]);
    return figure;
}

Figure axis_label(const Axis *axis, double tick)
{
    Figure figure;
    switch (axis->kind) {
    case AXIS_COUNT:
        return in_thousands(tick, (const char *[]){"", "k", "M"});
    case AXIS_LATENCY:
        return in_thousands(tick, (const char *[]){" us", " ms", " s"});
    case AXIS_CLOCK:
        return progress_clock(tick);
    case AXIS_SHARE:
        snprintf(figure.text, sizeof figure.text, "%g%%", 100 * tick);
        return figure;
    default:
        snprintf(figure.text, sizeof figure.text, "p%.12g", 100 - 100 / tick);
        return figure;
    }
}
