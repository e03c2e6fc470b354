/* A chart's scale, with round ticks and their labels. */
#pragma once

#include "base/units.h"

enum { AXIS_MAX_TICKS = 12 };

typedef enum {
    AXIS_COUNT,      /* linear from 0 */
    AXIS_SHARE,      /* linear from 0; 1 is 100% */
    AXIS_CLOCK,      /* linear, in seconds, over exactly the range given */
    AXIS_LATENCY,    /* logarithmic, in microseconds; less than 1 is drawn as 1 */
    AXIS_PERCENTILE, /* logarithmic, in 1 / (1 - share), so that 100 is p99 */
} AxisKind;

typedef struct {
    AxisKind kind;
    double low, high;
    double ticks[AXIS_MAX_TICKS]; /* rising, within the range */
    unsigned tick_count;
} Axis;

/* An axis that covers the values, which may be NAN, with at most `most_ticks` (2 or more). */
Axis axis_fit(AxisKind kind, double least, double most, unsigned most_ticks);

/* Where a value lies, from 0 to 1. */
double axis_place(const Axis *axis, double value);

/* "2.5k", "20%", "1m30s", "500 us", "p99.9". Exact for a tick. */
Figure axis_label(const Axis *axis, double tick);
