#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "report/live/dashboard.h"
#include "report/live/progress.h"

void dashboard_init(Dashboard *dashboard, const char *title, int64_t warmup_ns)
{
    *dashboard = (Dashboard){.title = title, .warmup_ns = warmup_ns};
    dashboard->now = dashboard->run = histogram_summary(&(Histogram){0});
    dashboard->spread = axis_fit(AXIS_LATENCY, NAN, NAN, 2);
    dashboard->generator_busy = dashboard->server_cores = NAN;
}

void dashboard_start(Dashboard *dashboard, const RunStart *start)
{
    dashboard->started = true;
    dashboard->start = *start;
    dashboard->start.address = dashboard->start.method = NULL;
    char *address = text_printable(span_of(start->address ? start->address : ""));
    snprintf(dashboard->address, sizeof dashboard->address, "%s", address);
    free(address);
}

/* A bucket's samples are spread over the bins that it spans, or exact small values leave gaps. */
static void sort_into_bins(Dashboard *dashboard, const Histogram *latency)
{
    Axis *axis = &dashboard->spread;
    *axis = axis_fit(AXIS_LATENCY, dashboard->run.min, dashboard->run.max + 1, 5);
    uint32_t bucket = 0;
    double below = 0, share_before = 0;
    for (int bin = 0; bin < DASHBOARD_BINS; bin++) {
        double edge_us = axis->low * pow(axis->high / axis->low, (bin + 1.0) / DASHBOARD_BINS);
        for (uint32_t end = histogram_bucket((uint64_t)edge_us); bucket < end; bucket++)
            below += bucket < latency->length ? (double)latency->counts[bucket] : 0;
        double low_us = (double)histogram_bucket_low_us(bucket);
        double part = (edge_us - low_us) / ((double)histogram_bucket_high_us(bucket) + 1 - low_us);
        double within = bucket < latency->length ? (double)latency->counts[bucket] : 0;
        double share = (below + part * within) / (double)latency->total;
        dashboard->shares[bin] = share - share_before;
        share_before = share;
    }
}

void dashboard_add(Dashboard *dashboard, const RunInterval *interval, double server_cores)
{
    dashboard->run = histogram_summary(&interval->so_far->latency);
    dashboard->idle = interval->idle;
    dashboard->journeys_ended += stretch_journeys_ended(&interval->stretch);
    dashboard->tally = *interval->so_far;
    dashboard->tally.latency = dashboard->tally.ok_latency = (Histogram){0};
    if (interval->so_far->latency.total)
        sort_into_bins(dashboard, &interval->so_far->latency);
    if (progress_is_sliver(&interval->stretch, &dashboard->history[0].stretch))
        return;

    dashboard->now = histogram_summary(&interval->tally->latency);
    dashboard_add_streams(&dashboard->streams, interval);
    if (dashboard->count == DASHBOARD_HISTORY)
        memmove(dashboard->history, dashboard->history + 1,
                --dashboard->count * sizeof *dashboard->history);
    dashboard->history[dashboard->count++] = (DashboardPoint){
        interval->stretch, {dashboard->now.p50, dashboard->now.p99, dashboard->now.max}};
    dashboard->generator_busy = interval->generator_busy;
    dashboard->server_cores = server_cores;
}
