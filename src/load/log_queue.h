/*
 * The requests of --log, on their way from the workers to the one thread that writes them. Each
 * worker has a ring of its own, and never waits or makes a system call: what does not fit is lost.
 */
#pragma once

#include "result/specimens.h"

/* A request is logged if either condition holds, or if neither is set. */
typedef struct {
    bool failed; /* it was not ok */
    bool slower; /* it took longer than `slower_ns` */
    int64_t slower_ns;
} LogFilter;

typedef struct LogQueue LogQueue;
typedef struct LogLane LogLane;

/* A queue serves one run. */
LogQueue *log_queue_new(LogFilter filter);
void log_queue_free(LogQueue *queue);

/* For the run's own thread: a lane for each worker, and then the window's start. */
LogLane *log_queue_add_lane(LogQueue *queue);
void log_queue_begin(LogQueue *queue, int64_t start_unix_ns);

/* For a worker. */

/* An ok request that took no longer than this is not logged. */
int64_t log_lane_ok_floor_ns(const LogLane *lane);

void log_lane_add(LogLane *lane, const RequestFacts *facts);

/*
 * Requests that are never sent may come by the billion, and are otherwise counted in bulk. So only
 * this many a second get lines, and only while half of the ring is left for those that were sent.
 */
enum { LOG_UNSENT_LINES_PER_S = 100 * 1000 };
bool log_lane_takes_unsent(LogLane *lane, const RequestFacts *facts);

/* Counts requests like this one as wanted, without a line for any. */
void log_lane_pass_over(LogLane *lane, const RequestFacts *facts, uint64_t count);

/* For the writer. */

/* Moves up to `room` requests to `out`, each lane's in their order, and gives how many. */
size_t log_queue_take(LogQueue *queue, RequestFacts *out, size_t room);

/* Once it has taken any. */
int64_t log_queue_start_unix_ns(const LogQueue *queue);

/* Once the workers have ended: how many requests passed the filter. */
uint64_t log_queue_wanted(const LogQueue *queue);
