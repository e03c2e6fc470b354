/* A line chart as inline SVG. It stretches to any width while its text keeps its size. */
#pragma once

#include "base/buffer.h"
#include "report/html/axis.h"

typedef struct {
    double x, y; /* a y of NAN leaves a gap */
    bool hollow; /* in a dotted series: drawn as a ring */
} ChartPoint;

typedef struct {
    char *name;
    unsigned colour; /* 0 to 7, or CHART_GREY */
    bool dashed, dotted;
    ChartPoint *points;
    size_t count;
} ChartSeries;

enum { CHART_GREY = 8, CHART_MAX_SERIES = 24, CHART_MAX_MARKS = 8 };

/* Set the first five members; the rest starts as zeros. */
typedef struct {
    const char *title, *note;
    AxisKind across, up;
    const char *across_name;

    double clock_end_s; /* optional: where a clock axis ends */
    ChartSeries series[CHART_MAX_SERIES];
    unsigned count;
    struct {
        double x;
        unsigned colour;
    } marks[CHART_MAX_MARKS];
    unsigned mark_count;
} Chart;

/* A new series, named "label: name", or by whichever of the two is not NULL. */
ChartSeries *chart_series(Chart *chart, unsigned colour, const char *label, const char *name);

void chart_point(ChartSeries *series, ChartPoint point);

/* An upright line, labelled with its value. NAN adds none. */
void chart_mark(Chart *chart, unsigned colour, double x);

/* Appends the chart as a card, unless it has no point, and frees what it holds. */
void chart_finish(Chart *chart, Buffer *out);
