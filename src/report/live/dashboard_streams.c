/* The dashboard's figures on streams, or on tokens when the streams are a model's answers. */
#include <math.h>

#include "report/live/dashboard.h"
#include "report/live/progress.h"
#include "report/stream_facts.h"

void dashboard_add_streams(DashboardStreams *streams, const RunInterval *interval)
{
    const Tally *now = interval->tally, *run = interval->so_far;
    streams->count = 0;
    for (Metric metric = 0; metric < METRIC_COUNT; metric++)
        if (stream_metric_is_shown(run, metric))
            streams->rows[streams->count++] =
                (DashboardStreamRow){metric, histogram_percentile_us(&now->metrics[metric], 50),
                                     histogram_percentile_us(&run->metrics[metric], 50),
                                     histogram_percentile_us(&run->metrics[metric], 99)};
    streams->has_tokens = run->llm.window_chunks;
    streams->per_sec =
        stretch_rate(&interval->stretch,
                     streams->has_tokens ? now->llm.window_chunks : now->stream.window_events);
}

void dashboard_draw_streams(const Dashboard *dashboard, Canvas canvas)
{
    enum { NOW_END = 16, P50_END = 25, P99_END = 34 };
    const DashboardStreams *streams = &dashboard->streams;
    Canvas inside = canvas_box(canvas, streams->has_tokens ? "Tokens" : "Streams");
    canvas_text_before(canvas, canvas.width - 1, 0, STYLE_PLAIN, " %s %s/s ",
                       progress_count(streams->per_sec).text,
                       streams->has_tokens ? "chunks" : "events");
    canvas_text_before(inside, NOW_END, 0, STYLE_DIM, "p50 now");
    canvas_text_before(inside, P50_END, 0, STYLE_DIM, "p50 run");
    canvas_text_before(inside, P99_END, 0, STYLE_DIM, "p99 run");
    DashboardStreamRow whole = {METRIC_LATENCY, dashboard->now.p50, dashboard->run.p50,
                                dashboard->run.p99};
    int y = 1;
    for (unsigned i = 0; i <= streams->count; i++, y++) {
        const DashboardStreamRow *row = i < streams->count ? &streams->rows[i] : &whole;
        canvas_text_before(inside, NOW_END, y, STYLE_PLAIN, "%s",
                           progress_time(row->now_p50_us).text);
        canvas_text_before(inside, P50_END, y, STYLE_BOLD, "%s", progress_time(row->p50_us).text);
        canvas_text_before(inside, P99_END, y, STYLE_BOLD, "%s", progress_time(row->p99_us).text);
        canvas_text(inside, 0, y, STYLE_PLAIN, "%s", METRIC_ROWS[row->metric].label);
    }
    const StreamCounts *counts = &dashboard->tally.stream;
    canvas_text(inside, 0, ++y, STYLE_PLAIN, "%s events", units_count((double)counts->events).text);
    if (counts->shared_events)
        canvas_text(inside, 0, ++y, STYLE_DIM, "%s shared a read",
                    units_count((double)counts->shared_events).text);
}
