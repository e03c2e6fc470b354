/*
 * When each request is due: a closed form of its number, never a running sum, so no error builds up
 * and a backlog is only a number. Times are from the window's start, and negative in the warm-up.
 */
#pragma once

#include "base/bounds.h"
#include "load/plan.h"
#include "load/poisson.h"

/* A stage, or all of a run that has none. */
typedef struct {
    int64_t start_ns, end_ns;
    double rate_start, rate_end;
    double length_s;
    double start_position, end_position; /* how many requests an even schedule has before each */
} SchedulePiece;

typedef struct {
    bool closed; /* every request is due at 0, and only their number matters */
    bool poisson;
    uint64_t seed;
    double warmup_requests; /* a whole number */
    uint64_t end_index;     /* of the first request that is not part of the run */
    int64_t end_ns;         /* when the last request's turn is over; NEVER_NS in closed loop */
    uint32_t shard_index, shard_count;
    unsigned piece_count;
    SchedulePiece pieces[STAGES_MAX]; /* the warm-up has the rate that the first begins with */
} Schedule;

Schedule schedule_make(const Plan *plan);

/*
 * One thread's requests. The shard's requests go round its connections, which are dealt to the
 * threads in turn, so each thread has a share in proportion and the server sees even gaps.
 */
typedef struct {
    const Schedule *schedule;
    uint32_t thread, threads;
    uint32_t connections, own_connections;
    uint64_t taken;      /* how many have been sent or dropped */
    uint64_t next_index; /* the next one's number in the whole run */
    int64_t next_due_ns; /* NEVER_NS after the last */
    Poisson poisson;
} Lane;

/* `connections` are the shard's. Thread 0 of 1 has all the shard's requests. */
void lane_init(Lane *lane, const Schedule *schedule, uint32_t thread, uint32_t threads,
               uint32_t connections);

void lane_take(Lane *lane, uint64_t count);

/* How many not yet taken are due before `time_ns`, up to `limit`. The cost is logarithmic in the
 * answer. */
uint64_t lane_count_before(const Lane *lane, int64_t time_ns, uint64_t limit);

/* How many of `total` things go to member `index` when they are dealt in turn to `members`. */
static inline uint32_t dealt_share(uint32_t total, uint32_t index, uint32_t members)
{
    return total / members + (index < total % members);
}
