#include "result/timeline.h"

#include <math.h>
#include <stdlib.h>

#include "base/bounds.h"
#include "base/units.h"

void idle_counts_add(IdleCounts *sum, IdleCounts part)
{
    sum->opened += part.opened;
    sum->closed += part.closed;
    sum->failed += part.failed;
}

double server_use_cores(ServerUse use)
{
    return use.cpu_span_us ? (double)use.cpu_us / (double)use.cpu_span_us : NAN;
}

double server_use_memory_bytes(ServerUse use)
{
    return use.memory_bytes ? (double)use.memory_bytes : NAN;
}

/* Shards that watch one server each see all of it. Adding their spans too gives their mean. */
static void server_use_add(ServerUse *sum, ServerUse part)
{
    sum->cpu_us += part.cpu_us;
    sum->cpu_span_us += part.cpu_span_us;
    sum->memory_bytes = max_u64(sum->memory_bytes, part.memory_bytes);
}

void timeline_row_latency(const TimelineRow *row, Histogram *sum)
{
    /* A row holds what we encoded, or what the reader of a saved result has checked. */
    Error unused;
    if (row->latency)
        histogram_decode(sum, span_of(row->latency), &unused);
}

void timeline_row_add(TimelineRow *row, const Stretch *stretch, const Histogram *latency)
{
    if (!row->latency) {
        *row = (TimelineRow){*stretch, histogram_encode(latency)};
        return;
    }
    Stretch *sum = &row->stretch;
    sum->start_ns = stretch->start_ns < sum->start_ns ? stretch->start_ns : sum->start_ns;
    sum->end_ns = stretch->end_ns > sum->end_ns ? stretch->end_ns : sum->end_ns;
    sum->due += stretch->due;
    sum->arrived += stretch->arrived;
    sum->arrived_ok += stretch->arrived_ok;
    counts_add(&sum->counts, &stretch->counts);
    idle_counts_add(&sum->idle, stretch->idle);
    server_use_add(&sum->server, stretch->server);
    sum->journeys_due += stretch->journeys_due;
    for (JourneyEnd end = 0; end < JOURNEY_END_COUNT; end++)
        sum->journey_ends[end] += stretch->journey_ends[end];

    Histogram both = {0};
    timeline_row_latency(row, &both);
    histogram_add(&both, latency);
    free(row->latency);
    row->latency = histogram_encode(&both);
    histogram_free(&both);
}

static void merge_pairs(Timeline *timeline)
{
    for (size_t i = 0; i < TIMELINE_MAX_ROWS / 2; i++) {
        TimelineRow first = timeline->rows[2 * i], second = timeline->rows[2 * i + 1];
        timeline->rows[2 * i] = timeline->rows[2 * i + 1] = (TimelineRow){0};
        Histogram latency = {0};
        timeline_row_latency(&second, &latency);
        timeline_row_add(&first, &second.stretch, &latency);
        histogram_free(&latency);
        free(second.latency);
        timeline->rows[i] = first;
    }
    timeline->doublings++;
}

void timeline_append(Timeline *timeline, const Stretch *stretch, const Histogram *latency)
{
    if (timeline->intervals >> timeline->doublings == TIMELINE_MAX_ROWS)
        merge_pairs(timeline);
    timeline->count = (unsigned)(timeline->intervals++ >> timeline->doublings) + 1;
    timeline_row_add(&timeline->rows[timeline->count - 1], stretch, latency);
}

void timeline_free(Timeline *timeline)
{
    for (size_t i = 0; i < TIMELINE_MAX_ROWS; i++)
        free(timeline->rows[i].latency);
    *timeline = (Timeline){0};
}

uint64_t stretch_journeys_ended(const Stretch *stretch)
{
    const uint64_t *ends = stretch->journey_ends;
    return ends[JOURNEY_COMPLETED] + ends[JOURNEY_FAILED] + ends[JOURNEY_UNFINISHED];
}

double stretch_rate(const Stretch *stretch, uint64_t count)
{
    int64_t length_ns = stretch->end_ns - stretch->start_ns;
    return length_ns > 0 ? (double)count * NS_PER_S / (double)length_ns : NAN;
}
