/* A run's history, in bounded size however long the run. */
#pragma once

#include "result/journeys.h"
#include "result/tally.h"

enum { TIMELINE_MAX_ROWS = 120 };

/* What became of --idle's connections. */
typedef struct {
    uint64_t opened; /* their one request got an ok response */
    uint64_t closed; /* by the server, after they were opened */
    uint64_t failed; /* to open */
} IdleCounts;

void idle_counts_add(IdleCounts *sum, IdleCounts part);

/* How many are open, from counts that begin at the run's start. */
static inline uint64_t idle_counts_open(IdleCounts counts)
{
    return counts.opened > counts.closed ? counts.opened - counts.closed : 0;
}

/* What the server used during a stretch, if it was measured. All zeros is nothing known. */
typedef struct {
    uint64_t cpu_us, cpu_span_us; /* the time that it used, and the time between the readings */
    uint64_t memory_bytes;        /* at an interval's end; of several intervals, the most */
} ServerUse;

/* These two are NAN where it is not known. */
double server_use_cores(ServerUse use);
double server_use_memory_bytes(ServerUse use);

/*
 * A stretch of the measured window. Outcomes count where they became known, and those after the
 * window's end count in the last stretch, so that the stretches add up to the run.
 */
typedef struct {
    int64_t start_ns, end_ns; /* from the window's start */
    uint64_t due;             /* requests that fell due in it; 0 in closed loop */
    uint64_t arrived;         /* responses that arrived in it, and so before the window's end */
    uint64_t arrived_ok;
    Counts counts;
    IdleCounts idle;       /* the first stretch also has those from before the window */
    unsigned stage;        /* that it begins in, from 1; not saved */
    uint64_t journeys_due; /* by the schedule; 0 in closed loop */
    uint64_t journey_ends[JOURNEY_END_COUNT]; /* of the window's journeys */
    ServerUse server;
} Stretch;

typedef struct {
    Stretch stretch;
    char *latency; /* from histogram_encode, since rows merge by histogram */
} TimelineRow;

/* All zeros is an empty timeline. */
typedef struct {
    TimelineRow rows[TIMELINE_MAX_ROWS];
    unsigned count;
    uint64_t doublings; /* a full row holds 2^doublings intervals */
    uint64_t intervals; /* how many were appended */
} Timeline;

/* Adds the next interval. When the rows are full, neighbours merge in pairs. */
void timeline_append(Timeline *timeline, const Stretch *stretch, const Histogram *latency);

/* Adds a stretch to a row, which widens to cover it. All zeros is an empty row. */
void timeline_row_add(TimelineRow *row, const Stretch *stretch, const Histogram *latency);

/* Adds a row's samples to `sum`. */
void timeline_row_latency(const TimelineRow *row, Histogram *sum);

void timeline_free(Timeline *timeline);

uint64_t stretch_journeys_ended(const Stretch *stretch);

/* A count of this stretch, a second. NAN for a stretch of no length. */
double stretch_rate(const Stretch *stretch, uint64_t count);
