#include <math.h>
#include <stdlib.h>

#include "base/bounds.h"
#include "base/memory.h"
#include "load/engine.h"

typedef struct {
    Run *run;
    Worker *workers;
    Observers observers;
    Result *result;
    Lane due; /* the shard's requests from the next interval on */
    uint64_t interval;
    LedgerPage sum;
    bool opened, closed;
    int64_t opening_cpu_ns;
} Collector;

void collector_wait(Run *run, Worker *workers, int64_t until_ns)
{
    bool has_stop = (*run->interrupt || run->stop_ns) && !run->stop_passed_on;
    struct timespec until = clock_to_timespec(min_ns(until_ns, clock_now_ns() + NS_PER_S));
    if (!has_stop)
        sem_clockwait(run->news, CLOCK_MONOTONIC, &until);
    if (*run->interrupt) {
        run->interrupted = true;
        run_stop(run);
    }
    if (run->stop_ns && !run->stop_passed_on) {
        run->stop_passed_on = true;
        for (size_t i = 0; i < run->shape.threads; i++)
            poller_wake(&workers[i].poller);
    }
}

static void open_window(Collector *collector)
{
    if (collector->opened)
        return;
    collector->opened = true;
    for (size_t i = 0; i < collector->observers.count; i++)
        if (collector->observers.items[i].window_opened)
            collector->observers.items[i].window_opened(collector->observers.items[i].self);
    collector->opening_cpu_ns = clock_read_ns(CLOCK_PROCESS_CPUTIME_ID);
}

static void close_window(Collector *collector)
{
    if (collector->closed || !collector->opened)
        return;
    collector->closed = true;
    int64_t cpu_ns = clock_read_ns(CLOCK_PROCESS_CPUTIME_ID) - collector->opening_cpu_ns;
    collector->result->generator.cpu_usec = (double)ledger_to_us(cpu_ns);
    for (size_t i = 0; i < collector->observers.count; i++)
        if (collector->observers.items[i].window_closed)
            collector->observers.items[i].window_closed(collector->observers.items[i].self);
}

/* Gathers the next interval, which ends at `end_ns`. The last takes all that is left. */
static void gather(Collector *collector, int64_t end_ns, bool is_last)
{
    Run *run = collector->run;
    Result *result = collector->result;
    LedgerPage *sum = &collector->sum;
    for (size_t i = 0; i < run->shape.threads; i++)
        ledger_collect(&collector->workers[i].ledger, is_last ? UINT64_MAX : collector->interval,
                       sum);
    int64_t start_ns = (int64_t)collector->interval++ * run->plan->interval_ns;
    RunInterval interval = {
        .stretch = {.start_ns = start_ns,
                    .end_ns = end_ns,
                    .arrived = sum->arrived,
                    .arrived_ok = sum->arrived_ok,
                    .counts = sum->tally.counts},
        .tally = &sum->tally,
        .so_far = &result->tally,
        .generator_busy = fmin(1, (double)sum->busy_ns / (double)max_ns(1, end_ns - start_ns)),
        .last = is_last};
    if (!run->plan->closed) {
        interval.stretch.due = lane_count_before(&collector->due, end_ns, UINT64_MAX);
        lane_take(&collector->due, interval.stretch.due);
    }
    tally_add(&result->tally, &sum->tally);
    timeline_append(&result->timeline, &interval.stretch, &sum->tally.latency);
    result->evidence.window_arrived += (double)sum->arrived;
    result->evidence.window_arrived_ok += (double)sum->arrived_ok;
    if (end_ns - start_ns == run->plan->interval_ns)
        result->last_interval = interval.stretch;

    for (size_t i = 0; i < collector->observers.count; i++) {
        const RunObserver *observer = &collector->observers.items[i];
        if (observer->interval && !observer->interval(observer->self, &interval) && !is_last) {
            run->interrupted = true;
            run_stop(run);
        }
    }
    tally_clear(&sum->tally);
    sum->arrived = sum->arrived_ok = 0;
    sum->busy_ns = 0;
}

static int64_t next_boundary_ns(const Collector *collector)
{
    return (int64_t)(collector->interval + 1) * collector->run->plan->interval_ns;
}

/* The first interval that some worker may still add to; UINT64_MAX once all have ended. */
static uint64_t open_interval(const Collector *collector)
{
    uint64_t interval = UINT64_MAX;
    for (size_t i = 0; i < collector->run->shape.threads; i++)
        interval = min_u64(interval, collector->workers[i].ledger.reached);
    return interval;
}

/* The window's next edge on the monotonic clock, as far as it can be known before the workers end.
 */
static int64_t next_edge_ns(const Collector *collector)
{
    const Run *run = collector->run;
    int64_t duration_ns = run->plan->duration_ns ? run->plan->duration_ns : PLAN_MAX_TIME_NS;
    int64_t end_ns = min_ns(run->origin_ns + duration_ns, run->stop_ns ? run->stop_ns : NEVER_NS);
    if (collector->closed || end_ns <= run->origin_ns)
        return NEVER_NS;
    return collector->opened ? end_ns : run->origin_ns;
}

void collector_follow(Run *run, Worker *workers, Observers observers, Result *result)
{
    Collector *collector = memory_new(1, sizeof *collector);
    *collector =
        (Collector){.run = run, .workers = workers, .observers = observers, .result = result};
    lane_init(&collector->due, &run->schedule, 0, 1, 1);
    lane_take(&collector->due, lane_count_before(&collector->due, 0, UINT64_MAX));

    for (uint64_t reached = 0; reached != UINT64_MAX; reached = open_interval(collector)) {
        while (collector->interval < reached)
            gather(collector, next_boundary_ns(collector), false);
        collector_wait(run, workers, next_edge_ns(collector));
        if (clock_now_ns() >= next_edge_ns(collector))
            (collector->opened ? close_window : open_window)(collector);
    }
    close_window(collector);

    result->duration_ns = next_boundary_ns(collector) - run->plan->interval_ns;
    for (size_t i = 0; i < run->shape.threads; i++)
        result->duration_ns = max_ns(result->duration_ns, worker_end_ns(&workers[i]));
    while (next_boundary_ns(collector) < result->duration_ns)
        gather(collector, next_boundary_ns(collector), false);
    gather(collector, result->duration_ns, true);
    tally_free(&collector->sum.tally);
    free(collector);
}
