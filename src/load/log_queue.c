#include "load/log_queue.h"

#include <assert.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/bounds.h"
#include "base/memory.h"
#include "load/plan.h"

/* Powers of two. The lanes divide ALL_SLOTS, which take 12 MiB, among them. */
enum { ALL_SLOTS = 1 << 18, LEAST_LANE_SLOTS = 1 << 13 };

struct LogLane {
    _Alignas(64) RequestFacts *slots;
    uint64_t slot_count;
    LogFilter filter;

    /* The worker's. */
    _Alignas(64) _Atomic uint64_t added;
    _Atomic uint64_t base; /* what `added` was when the ring was last empty */
    uint64_t wanted;
    uint64_t unsent_second, unsent_lines; /* in that second of the window */

    /* The writer's. */
    _Alignas(64) _Atomic uint64_t taken;
};

struct LogQueue {
    LogFilter filter;
    LogLane *lanes[PLAN_MAX_THREADS];
    unsigned lane_count;
    int64_t start_unix_ns;
    _Atomic bool has_begun; /* all of the above is fixed from then on */
    unsigned next_lane;     /* the writer's */
};

LogQueue *log_queue_new(LogFilter filter)
{
    LogQueue *queue = memory_new(1, sizeof *queue);
    queue->filter = filter.failed || filter.slower ? filter : (LogFilter){true, true, -NS_PER_US};
    return queue;
}

void log_queue_free(LogQueue *queue)
{
    for (unsigned i = 0; i < queue->lane_count; i++) {
        free(queue->lanes[i]->slots);
        free(queue->lanes[i]);
    }
    free(queue);
}

LogLane *log_queue_add_lane(LogQueue *queue)
{
    assert(!queue->has_begun && queue->lane_count < PLAN_MAX_THREADS);
    LogLane *lane = memory_aligned(_Alignof(LogLane), sizeof *lane);
    lane->filter = queue->filter;
    return queue->lanes[queue->lane_count++] = lane;
}

void log_queue_begin(LogQueue *queue, int64_t start_unix_ns)
{
    uint64_t slot_count = ALL_SLOTS;
    while (slot_count > LEAST_LANE_SLOTS && slot_count * queue->lane_count > ALL_SLOTS)
        slot_count /= 2;
    for (unsigned i = 0; i < queue->lane_count; i++) {
        queue->lanes[i]->slots = memory_new(slot_count, sizeof(RequestFacts));
        queue->lanes[i]->slot_count = slot_count;
    }
    queue->start_unix_ns = start_unix_ns;
    queue->has_begun = true;
}

int64_t log_lane_ok_floor_ns(const LogLane *lane)
{
    /* A latency is rounded to the microsecond before it is compared. */
    return lane->filter.slower ? lane->filter.slower_ns - NS_PER_US : INT64_MAX;
}

static bool passes(const LogLane *lane, const RequestFacts *facts)
{
    const LogFilter *filter = &lane->filter;
    return (filter->failed && facts->outcome != OUTCOME_OK) ||
           (filter->slower && (int64_t)facts->latency_us * NS_PER_US > filter->slower_ns);
}

static uint64_t used_slots(const LogLane *lane)
{
    return atomic_load_explicit(&lane->added, memory_order_relaxed) -
           atomic_load_explicit(&lane->taken, memory_order_acquire);
}

static RequestFacts *slot_of(const LogLane *lane, uint64_t number)
{
    uint64_t base = atomic_load_explicit(&lane->base, memory_order_relaxed);
    return &lane->slots[(number - base) & (lane->slot_count - 1)];
}

void log_lane_add(LogLane *lane, const RequestFacts *facts)
{
    if (!passes(lane, facts))
        return;
    lane->wanted++;
    uint64_t used = used_slots(lane);
    if (used == lane->slot_count)
        return;
    uint64_t added = atomic_load_explicit(&lane->added, memory_order_relaxed);
    /* An empty ring begins again at its first slot, so it takes only the pages that a backlog
     * needs. */
    if (!used)
        atomic_store_explicit(&lane->base, added, memory_order_relaxed);
    *slot_of(lane, added) = *facts;
    atomic_store_explicit(&lane->added, added + 1, memory_order_release);
}

bool log_lane_takes_unsent(LogLane *lane, const RequestFacts *facts)
{
    if (!passes(lane, facts) || used_slots(lane) >= lane->slot_count / 2)
        return false;
    uint64_t second = ((uint64_t)facts->due_ns + facts->latency_us * NS_PER_US) / NS_PER_S;
    if (second > lane->unsent_second) {
        lane->unsent_second = second;
        lane->unsent_lines = 0;
    }
    return lane->unsent_lines++ < LOG_UNSENT_LINES_PER_S;
}

void log_lane_pass_over(LogLane *lane, const RequestFacts *facts, uint64_t count)
{
    lane->wanted += passes(lane, facts) ? count : 0;
}

size_t log_queue_take(LogQueue *queue, RequestFacts *out, size_t room)
{
    if (!queue->has_begun)
        return 0;
    size_t count = 0;
    for (unsigned i = 0; i < queue->lane_count && count < room; i++) {
        LogLane *lane = queue->lanes[queue->next_lane];
        queue->next_lane = (queue->next_lane + 1) % queue->lane_count;
        uint64_t taken = lane->taken, end = min_u64(lane->added, taken + room - count);
        for (; taken < end; taken++)
            out[count++] = *slot_of(lane, taken);
        lane->taken = taken;
    }
    return count;
}

int64_t log_queue_start_unix_ns(const LogQueue *queue)
{
    return queue->start_unix_ns;
}

uint64_t log_queue_wanted(const LogQueue *queue)
{
    uint64_t wanted = 0;
    for (unsigned i = 0; i < queue->lane_count; i++)
        wanted += queue->lanes[i]->wanted;
    return wanted;
}
