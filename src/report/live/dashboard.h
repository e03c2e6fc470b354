/* The dashboard: what it knows of a run, and its picture. Neither makes a system call. */
#pragma once

#include "load/run.h"
#include "report/html/axis.h"
#include "report/live/canvas.h"

enum { DASHBOARD_HISTORY = 120, DASHBOARD_BINS = 240 };

typedef enum { LINE_P50, LINE_P99, LINE_MAX, LINE_COUNT } DashboardLine;

typedef struct {
    Stretch stretch;
    double latency_us[LINE_COUNT]; /* NAN without samples */
} DashboardPoint;

typedef struct {
    Metric metric;
    double now_p50_us, p50_us, p99_us; /* of the last interval, and then of the run */
} DashboardStreamRow;

typedef struct {
    DashboardStreamRow rows[METRIC_COUNT];
    unsigned count; /* 0 until an event has come */
    bool has_tokens;
    double per_sec; /* events, or chunks with tokens, in the last interval */
} DashboardStreams;

/* Start from dashboard_init. A copy by assignment is whole. */
typedef struct {
    const char *title; /* printable; not copied */
    int64_t warmup_ns;

    bool started;
    RunStart start;    /* without its address, which is next */
    char address[128]; /* printable */
    int64_t closed_ns; /* when the window closed, or 0 */

    DashboardPoint history[DASHBOARD_HISTORY]; /* the oldest first */
    unsigned count;
    Summary now, run; /* of the last interval, and of all */
    Tally tally;      /* the run's, without its histograms */
    uint64_t journeys_ended;
    IdleCounts idle;                     /* the run's */
    Axis spread;                         /* covers the run's latencies */
    double shares[DASHBOARD_BINS];       /* of the run's samples, in equal parts of that axis */
    double generator_busy, server_cores; /* in the last interval; NAN if not known */
    DashboardStreams streams;
} Dashboard;

void dashboard_init(Dashboard *dashboard, const char *title, int64_t warmup_ns);
void dashboard_start(Dashboard *dashboard, const RunStart *start);
void dashboard_add(Dashboard *dashboard, const RunInterval *interval, double server_cores);

void dashboard_add_streams(DashboardStreams *streams, const RunInterval *interval);

/* Fills a blank canvas of any size. */
void dashboard_draw(const Dashboard *dashboard, int64_t now_ns, Canvas canvas);

/* Its charts, each in a box that fills the canvas. */
void dashboard_draw_rate(const Dashboard *dashboard, Canvas canvas);
void dashboard_draw_latency(const Dashboard *dashboard, Canvas canvas);
void dashboard_draw_streams(const Dashboard *dashboard, Canvas canvas);
void dashboard_draw_distribution(const Dashboard *dashboard, Canvas canvas);
