#include "report/html/chart.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "report/html/page.h"
#include "report/live/progress.h"

/* As many as a phone has room for. */
enum { TICKS_ACROSS = 6, TICKS_UP = 9 };

ChartSeries *chart_series(Chart *chart, unsigned colour, const char *label, const char *name)
{
    ChartSeries *series = &chart->series[chart->count++];
    series->colour = colour;
    series->name =
        memory_printf("%s%s%s", label ? label : "", label && name ? ": " : "", name ? name : "");
    return series;
}

void chart_point(ChartSeries *series, ChartPoint point)
{
    if (!isfinite(point.x))
        return;
    series->points = memory_resize(series->points, series->count + 1, sizeof point);
    series->points[series->count++] = point;
}

void chart_mark(Chart *chart, unsigned colour, double x)
{
    if (x > 0) {
        chart->marks[chart->mark_count].x = x;
        chart->marks[chart->mark_count++].colour = colour;
    }
}

static Figure colour_class(unsigned colour)
{
    Figure name = {"dim"};
    if (colour != CHART_GREY)
        snprintf(name.text, sizeof name.text, "c%u", colour);
    return name;
}

static Figure describe(const Axis *axis, double value)
{
    switch (axis->kind) {
    case AXIS_COUNT:
        return units_count(value);
    case AXIS_SHARE:
        return units_share(value);
    case AXIS_LATENCY:
        return units_time(value);
    case AXIS_CLOCK:
        return progress_clock(value);
    default:
        return axis_label(axis, value);
    }
}

static void append_grid(Buffer *out, const Axis *across, const Axis *up)
{
    for (unsigned i = 0; i < up->tick_count; i++) {
        double y = 100 - 100 * axis_place(up, up->ticks[i]);
        buffer_printf(out,
                      "<line x2=\"100%%\" y1=\"%.2f%%\" y2=\"%.2f%%\"/>"
                      "<text class=\"up\" x=\"-8\" y=\"%.2f%%\" dy=\"4\">%s</text>\n",
                      y, y, y, axis_label(up, up->ticks[i]).text);
    }
    for (unsigned i = 0; i < across->tick_count; i++) {
        double x = 100 * axis_place(across, across->ticks[i]);
        buffer_printf(out,
                      "<line x1=\"%.2f%%\" x2=\"%.2f%%\" y2=\"100%%\"/>"
                      "<text class=\"across\" x=\"%.2f%%\" y=\"100%%\" dy=\"18\">%s</text>\n",
                      x, x, x, axis_label(across, across->ticks[i]).text);
    }
}

/* A path takes no percentages, so it lies in a picture of its own that is stretched. */
static void append_path(Buffer *out, const ChartSeries *series, const Axis *across, const Axis *up)
{
    buffer_printf(out, "<svg viewBox=\"0 0 100 100\" preserveAspectRatio=\"none\"><path%s d=\"",
                  series->dashed ? " class=\"dashed\"" : "");
    for (size_t i = 0; i < series->count; i++) {
        const ChartPoint *point = &series->points[i];
        bool joined = i && !isnan(point[-1].y);
        if (!isnan(point->y))
            buffer_printf(out, joined ? "L%.2f %.2f" : "M%.2f %.2fh0",
                          100 * axis_place(across, point->x), 100 - 100 * axis_place(up, point->y));
    }
    buffer_printf(out, "\"/></svg>\n");
}

/* Every point gives its values to a pointer. It shows unasked if it is dotted or stands alone. */
static void append_points(Buffer *out, const ChartSeries *series, const Axis *across,
                          const Axis *up)
{
    for (size_t i = 0; i < series->count; i++) {
        const ChartPoint *point = &series->points[i];
        if (isnan(point->y))
            continue;
        bool alone = (!i || isnan(point[-1].y)) && (i + 1 == series->count || isnan(point[1].y));
        buffer_printf(
            out, "<circle%s r=\"4\" cx=\"%.2f%%\" cy=\"%.2f%%\"><title>%s at %s</title></circle>",
            point->hollow             ? " class=\"ring\""
            : series->dotted || alone ? " class=\"dot\""
                                      : "",
            100 * axis_place(across, point->x), 100 - 100 * axis_place(up, point->y),
            describe(up, point->y).text, describe(across, point->x).text);
    }
}

static void append_marks(Buffer *out, const Chart *chart, const Axis *across)
{
    for (unsigned i = 0; i < chart->mark_count; i++) {
        double x = 100 * axis_place(across, chart->marks[i].x);
        buffer_printf(out,
                      "<g class=\"mark %s\"><line x1=\"%.2f%%\" x2=\"%.2f%%\" y2=\"100%%\"/>"
                      "<text x=\"%.2f%%\" y=\"%u\" dx=\"%d\" text-anchor=\"%s\">%s</text></g>\n",
                      colour_class(chart->marks[i].colour).text, x, x, x, 14 + 14 * i,
                      x < 25 ? 5 : -5, x < 25 ? "start" : "end",
                      describe(across, chart->marks[i].x).text);
    }
}

static void append_card(Buffer *out, const Chart *chart, const Axis *across, const Axis *up)
{
    buffer_printf(out, "<section>\n");
    page_element(out, "h2", "%s", chart->title);
    page_element(out, "p class=\"note\"", "%s", chart->note);
    buffer_printf(out, "<ul class=\"legend\">");
    for (const ChartSeries *series = chart->series; series < chart->series + chart->count;
         series++) {
        buffer_printf(out, "<li><i class=\"%s%s\"></i>", colour_class(series->colour).text,
                      series->dashed ? " dashed" : "");
        page_escape(out, series->name);
        buffer_printf(out, "</li>");
    }
    buffer_printf(out, "</ul>\n<div class=\"plot\"><svg role=\"img\" aria-label=\"%s\">\n",
                  chart->title);
    append_grid(out, across, up);
    buffer_printf(out, "<text class=\"name\" x=\"50%%\" y=\"100%%\" dy=\"36\">%s</text>\n",
                  chart->across_name);
    append_marks(out, chart, across);
    /* The first series matters most, so it is drawn last, on top. */
    for (unsigned i = chart->count; i-- > 0;) {
        buffer_printf(out, "<g class=\"%s\">", colour_class(chart->series[i].colour).text);
        append_path(out, &chart->series[i], across, up);
        append_points(out, &chart->series[i], across, up);
        buffer_printf(out, "</g>\n");
    }
    buffer_printf(out, "</svg></div>\n</section>\n");
}

void chart_finish(Chart *chart, Buffer *out)
{
    double right = chart->clock_end_s, bottom = NAN, top = NAN;
    for (unsigned i = 0; i < chart->count; i++) {
        for (size_t k = 0; k < chart->series[i].count; k++) {
            right = fmax(right, chart->series[i].points[k].x);
            bottom = fmin(bottom, chart->series[i].points[k].y);
            top = fmax(top, chart->series[i].points[k].y);
        }
    }
    for (unsigned i = 0; i < chart->mark_count; i++)
        right = fmax(right, chart->marks[i].x);
    if (!isnan(top)) {
        Axis across = axis_fit(chart->across, 0, right, TICKS_ACROSS);
        Axis up = axis_fit(chart->up, bottom, top, TICKS_UP);
        append_card(out, chart, &across, &up);
    }
    for (unsigned i = 0; i < chart->count; i++) {
        free(chart->series[i].name);
        free(chart->series[i].points);
    }
}
