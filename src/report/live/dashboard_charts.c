#include <math.h>

#include "analysis/verdict.h"
#include "report/live/dashboard.h"
#include "report/live/progress.h"

enum { LABEL_COLUMNS = 7 };

/* The whole run while it fits the history, and then the stretch that the history covers. */
static Axis clock_axis(const Dashboard *dashboard, Canvas canvas)
{
    const Stretch *first = &dashboard->history[0].stretch;
    double from_s = (double)first->start_ns / 1e9;
    double to_s = (double)dashboard->history[dashboard->count - 1].stretch.end_ns / 1e9;
    double room_s = DASHBOARD_HISTORY * (double)(first->end_ns - first->start_ns) / 1e9;
    if (dashboard->start.planned_ns && !first->start_ns)
        to_s = fmax(to_s, fmin((double)dashboard->start.planned_ns / 1e9, room_s));
    return axis_fit(AXIS_CLOCK, from_s, to_s, (unsigned)canvas.width / 10 + 1);
}

/* Labels the row below a plot, which starts at column `left` of the canvas. */
static void label_columns(Canvas canvas, int left, const Axis *axis)
{
    int free_from = 0, width = canvas.width - left;
    for (unsigned i = 0; i < axis->tick_count; i++) {
        Figure label = axis_label(axis, axis->ticks[i]);
        int length = (int)strlen(label.text);
        int x = left + (int)lround(axis_place(axis, axis->ticks[i]) * width - length / 2.0);
        x = x < left ? left : x + length > canvas.width ? canvas.width - length : x;
        if (x >= free_from)
            free_from = 2 + canvas_text(canvas, x, canvas.height - 1, STYLE_DIM, "%s", label.text);
    }
}

static unsigned row_ticks(Canvas inside)
{
    return (unsigned)inside.height / 2 + 1;
}

/* Labels both axes, and returns the plot between them. */
static Canvas draw_axes(Canvas inside, const Axis *across, const Axis *up)
{
    Canvas plot = canvas_part(inside, LABEL_COLUMNS, 0, inside.width, inside.height - 1);
    for (unsigned i = 0; i < up->tick_count; i++) {
        int y = (int)((1 - axis_place(up, up->ticks[i])) * plot.height + 1e-6);
        if (up->ticks[i] == 0)
            continue;
        y -= y == plot.height;
        canvas_put(inside, LABEL_COLUMNS - 1, y, STYLE_DIM, up->kind == AXIS_COUNT ? U'‾' : U' ');
        canvas_text_before(inside, LABEL_COLUMNS - 1, y, STYLE_DIM, "%6s",
                           axis_label(up, up->ticks[i]).text);
    }
    label_columns(inside, LABEL_COLUMNS, across);
    return plot;
}

/* The intervals whose middles lie in a column, as one; or else the one under its own middle. */
static Stretch column_stretch(const Dashboard *dashboard, const Axis *clock, int x, int width)
{
    Stretch sum = {0}, under = {0};
    double column_ns = 1e9 * (clock->high - clock->low) / width;
    double from_ns = 1e9 * clock->low + x * column_ns;
    for (unsigned i = 0; i < dashboard->count; i++) {
        const Stretch *stretch = &dashboard->history[i].stretch;
        double start_ns = (double)stretch->start_ns, end_ns = (double)stretch->end_ns;
        if (start_ns <= from_ns + column_ns / 2 && from_ns + column_ns / 2 < end_ns)
            under = *stretch;
        if (floor(((start_ns + end_ns) / 2 - from_ns) / column_ns) == 0) {
            sum.end_ns += stretch->end_ns - stretch->start_ns;
            sum.due += stretch->due;
            sum.arrived += stretch->arrived;
            sum.arrived_ok += stretch->arrived_ok;
        }
    }
    return sum.end_ns ? sum : under;
}

/* Ok responses, other responses above them, and then the gap up to what was offered. */
static void draw_rate_column(Canvas plot, int x, const Axis *rate, const Stretch *stretch)
{
    double offered = axis_place(rate, stretch_rate(stretch, stretch->due));
    double arrived = axis_place(rate, stretch_rate(stretch, stretch->arrived));
    double ok = axis_place(rate, stretch_rate(stretch, stretch->arrived_ok));
    for (int row = 0; offered - arrived > 0.5 / plot.height && row + 0.5 < offered * plot.height;)
        canvas_put(plot, x, plot.height - ++row, STYLE_WARN, U'░');
    /* A gap of under a row cannot be drawn, so the colour shows it. A few in flight are no gap. */
    bool behind = (double)stretch->arrived + 3 < VERDICT_VALID_SHARE * (double)stretch->due;
    canvas_column(plot, x, arrived, behind ? STYLE_WARN : STYLE_ACCENT);
    int first_bad = (int)lround(ok * plot.height), end = (int)lround(arrived * plot.height);
    for (int row = first_bad; arrived - ok > 0.5 / plot.height && row < end; row++)
        canvas_put(plot, x, plot.height - 1 - row, STYLE_BAD, U'▒');
}

static bool draw_waiting(const Dashboard *dashboard, Canvas inside)
{
    if (!dashboard->count)
        canvas_text(inside, inside.width / 2 - 6, inside.height / 2, STYLE_DIM, "nothing yet");
    return !dashboard->count;
}

void dashboard_draw_rate(const Dashboard *dashboard, Canvas canvas)
{
    Canvas inside = canvas_box(canvas, "Rate");
    if (draw_waiting(dashboard, inside))
        return;
    const LoadShape *shape = &dashboard->start.shape;
    const Stretch *last = &dashboard->history[dashboard->count - 1].stretch;
    int x = canvas_text_before(canvas, canvas.width - 1, 0, STYLE_DIM, " req/s ");
    if (!shape->closed)
        x = canvas_text_before(canvas, x, 0, STYLE_PLAIN, " of %s",
                               progress_count(stretch_rate(last, last->due)).text);
    canvas_text_before(canvas, x, 0, STYLE_ACCENT, " %s",
                       progress_count(stretch_rate(last, last->arrived)).text);

    double most = fmax(shape->rate_start, shape->rate_end);
    for (unsigned i = 0; i < dashboard->count; i++) {
        const Stretch *one = &dashboard->history[i].stretch;
        most = fmax(most, stretch_rate(one, one->due > one->arrived ? one->due : one->arrived));
    }
    Axis clock = clock_axis(dashboard, inside);
    Axis rate = axis_fit(AXIS_COUNT, 0, most, row_ticks(inside));
    /* A whole number of rows between ticks puts each at the top edge of the row that it labels. */
    double rows = inside.height - 1, step = rate.ticks[1];
    if (rows * step >= rate.high)
        rate.high = rows * step / floor(rows * step / rate.high + 1e-6);
    Canvas plot = draw_axes(inside, &clock, &rate);
    for (int column = 0; column < plot.width; column++) {
        Stretch stretch = column_stretch(dashboard, &clock, column, plot.width);
        if (stretch.end_ns > stretch.start_ns)
            draw_rate_column(plot, column, &rate, &stretch);
    }
    x = canvas_text_before(canvas, canvas.width - 1, canvas.height - 1, STYLE_BAD, " ▒ bad ");
    if (!shape->closed)
        x = canvas_text_before(canvas, x, canvas.height - 1, STYLE_WARN, " ░ behind ");
    canvas_text_before(canvas, x, canvas.height - 1, STYLE_ACCENT, " █ ok ");
}

static const struct {
    const char *name;
    Style style;
} LINES[LINE_COUNT] = {{"p50", STYLE_ACCENT}, {"p99", STYLE_SECOND_ACCENT}, {"max", STYLE_DIM}};

static void draw_line(const Dashboard *dashboard, DashboardLine line, Canvas plot,
                      const Axis *clock, const Axis *latency)
{
    double from[2] = {NAN, NAN};
    for (unsigned i = 0; i < dashboard->count; i++) {
        const DashboardPoint *point = &dashboard->history[i];
        if (isnan(point->latency_us[line])) {
            from[0] = NAN;
            continue;
        }
        double start = axis_place(clock, (double)point->stretch.start_ns / 1e9);
        double end = axis_place(clock, (double)point->stretch.end_ns / 1e9);
        double to[2] = {(start + end) / 2, axis_place(latency, point->latency_us[line])};
        canvas_line(plot, isnan(from[0]) ? (double[]){start, to[1]} : from, to, LINES[line].style);
        if (i + 1 == dashboard->count)
            canvas_line(plot, to, (double[]){end, to[1]}, LINES[line].style);
        memcpy(from, to, sizeof from);
    }
}

void dashboard_draw_latency(const Dashboard *dashboard, Canvas canvas)
{
    Canvas inside = canvas_box(canvas, "Latency");
    if (draw_waiting(dashboard, inside))
        return;
    int x = canvas_text_before(canvas, canvas.width - 1, 0, LINES[LINE_P99].style, " p99 %s ",
                               progress_time(dashboard->now.p99).text);
    canvas_text_before(canvas, x, 0, LINES[LINE_P50].style, " p50 %s ",
                       progress_time(dashboard->now.p50).text);
    double least = NAN, most = NAN;
    for (unsigned i = 0; i < dashboard->count; i++) {
        least = fmin(least, dashboard->history[i].latency_us[LINE_P50]);
        most = fmax(most, dashboard->history[i].latency_us[LINE_MAX]);
    }
    if (isnan(most))
        return;
    Axis clock = clock_axis(dashboard, inside);
    Axis latency = axis_fit(AXIS_LATENCY, least, most, row_ticks(inside));
    Canvas plot = draw_axes(inside, &clock, &latency);
    x = canvas.width - 1;
    for (DashboardLine line = LINE_COUNT; line-- > 0;) {
        draw_line(dashboard, line, plot, &clock, &latency);
        x = canvas_text_before(canvas, x, canvas.height - 1, LINES[line].style, " ⠒⠒ %s ",
                               LINES[line].name);
    }
}

/* The share of the samples in one of `width` equal parts of the axis. */
static double column_share(const Dashboard *dashboard, int x, int width)
{
    double from = (double)x * DASHBOARD_BINS / width, to = (x + 1.0) * DASHBOARD_BINS / width;
    double share = 0;
    for (int bin = (int)from; bin < to && bin < DASHBOARD_BINS; bin++)
        share += dashboard->shares[bin] * (fmin(to, bin + 1) - fmax(from, bin));
    return share;
}

void dashboard_draw_distribution(const Dashboard *dashboard, Canvas canvas)
{
    Canvas inside = canvas_box(canvas, "Distribution");
    if (draw_waiting(dashboard, inside) || isnan(dashboard->run.max))
        return;
    Canvas plot = canvas_part(inside, 0, 0, inside.width, inside.height - 1);
    double most = 0, p99 = axis_place(&dashboard->spread, dashboard->run.p99) * plot.width;
    for (int x = 0; x < plot.width; x++)
        most = fmax(most, column_share(dashboard, x, plot.width));
    for (int x = 0; x < plot.width; x++)
        canvas_column(plot, x, column_share(dashboard, x, plot.width) / most,
                      x < p99 ? STYLE_ACCENT : STYLE_SECOND_ACCENT);
    label_columns(inside, 0, &dashboard->spread);
    canvas_text_before(canvas, canvas.width - 1, canvas.height - 1, STYLE_SECOND_ACCENT,
                       " █ past p99 ");
}
