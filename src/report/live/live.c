#include "report/live/live.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/text.h"
#include "net/clock.h"
#include "report/live/line_writer.h"
#include "report/live/progress.h"
#include "report/live/screen.h"
#include "report/live/terminal.h"
#include "report/live/timeseries.h"

/* Progress is not worth holding up the result for. */
#define LINES_PATIENCE_NS NS_PER_S

struct Live {
    char *title; /* the method or the journeys, and the URL, once the run has started */
    LiveSettings settings;
    TimeSeries *series; /* each of these three may be NULL */
    Screen *screen;
    LineWriter *lines;
    uint64_t lines_skipped;
    Dashboard dashboard;
};

static void show(Live *live)
{
    if (live->screen)
        screen_show(live->screen, &live->dashboard);
}

static void on_opening_idle(void *self, IdleCounts counts)
{
    Live *live = self;
    live->dashboard.idle = counts;
    show(live);
    if (live->lines && !line_writer_is_full(live->lines)) {
        Buffer line = {0};
        buffer_printf(&line, "Opening idle connections: ");
        progress_describe_idle(&line, counts);
        buffer_printf(&line, "\n");
        line_writer_send(live->lines, buffer_span(&line));
        buffer_free(&line);
    }
}

static char *title_of(const RunStart *start, const char *url)
{
    Buffer title = {0};
    if (start->journey_count)
        buffer_printf(&title, "Journey%s ", start->journey_count > 1 ? "s" : "");
    else
        text_append_printable(&title, span_of(start->method));
    for (unsigned i = 0; i < start->journey_count; i++)
        buffer_printf(&title, "%s%s", start->journey_names[i],
                      i + 1 < start->journey_count ? ", " : " on");
    buffer_printf(&title, " %s", url);
    return title.data;
}

static void on_started(void *self, const RunStart *start)
{
    Live *live = self;
    if (live->series)
        timeseries_start(live->series, start);
    live->dashboard.title = live->title = title_of(start, live->settings.url);
    dashboard_start(&live->dashboard, start);
    show(live);
    if (live->lines) {
        Buffer line = {0};
        progress_opening(&line, live->title, start, clock_now_ns());
        line_writer_send(live->lines, buffer_span(&line));
        buffer_free(&line);
    }
}

static void append_line(Live *live, const RunInterval *interval)
{
    if (line_writer_is_full(live->lines) && !interval->last) {
        live->lines_skipped++;
        return;
    }
    Buffer line = {0};
    if (live->lines_skipped)
        buffer_printf(&line, "(%s lines left out while nothing was reading)\n",
                      units_count((double)live->lines_skipped).text);
    live->lines_skipped = 0;
    progress_interval(&line, live->dashboard.start.shape.closed, interval,
                      server_use_cores(interval->stretch.server));
    line_writer_send(live->lines, buffer_span(&line));
    buffer_free(&line);
}

static bool on_interval(void *self, const RunInterval *interval)
{
    Live *live = self;
    bool wanted = !live->series || timeseries_add(live->series, interval);
    if (live->screen)
        dashboard_add(&live->dashboard, interval, server_use_cores(interval->stretch.server));
    show(live);
    if (live->lines)
        append_line(live, interval);
    return wanted && !(live->lines && line_writer_is_deserted(live->lines));
}

static void on_window_closed(void *self)
{
    Live *live = self;
    live->dashboard.closed_ns = clock_now_ns();
    show(live);
}

Live *live_open(const LiveSettings *settings, Error *error)
{
    const Draft *rows = settings->timeseries;
    TimeSeries *series =
        rows ? timeseries_open(rows, settings->timeseries_histogram, settings->tags, error) : NULL;
    if (rows && !series)
        return NULL;
    Live *live = memory_new(1, sizeof *live);
    live->settings = *settings;
    live->series = series;
    dashboard_init(&live->dashboard, settings->url, settings->warmup_ns);

    bool rows_on_terminal = rows && isatty(rows->descriptor);
    if (settings->style == LIVE_DASHBOARD && !rows_on_terminal)
        live->screen = screen_open(&live->dashboard, settings->refresh_ns);
    if (settings->style != LIVE_QUIET && !live->screen)
        live->lines = line_writer_open(fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0));
    return live;
}

RunObserver live_observer(Live *live)
{
    return (RunObserver){.self = live,
                         .opening_idle = on_opening_idle,
                         .started = on_started,
                         .interval = on_interval,
                         .window_closed = on_window_closed};
}

bool live_close(Live *live, Error *error)
{
    if (live->screen)
        screen_close(live->screen);
    if (live->lines)
        line_writer_close(live->lines, LINES_PATIENCE_NS);
    bool written = !live->series || timeseries_close(live->series, error);
    free(live->title);
    free(live);
    return written;
}

void live_restore_terminal(void)
{
    terminal_restore();
}
