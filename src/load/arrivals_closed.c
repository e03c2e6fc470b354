/* A closed loop: a request is due at the moment that it can be sent, so none ever waits. */
#include <assert.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/deadlines.h"
#include "base/memory.h"
#include "load/arrivals.h"

typedef struct {
    Arrivals arrivals;
    Feed *feed;
    int64_t warmup_ns, window_start_ns, end_ns;
    /* Of the window's requests; the warm-up's are not counted. */
    uint64_t quota;            /* for all threads, or UINT64_MAX */
    _Atomic uint64_t *claimed; /* by all threads; it may pass the quota */
    uint64_t in_hand, taken;   /* this thread's: claimed and not yet taken, and taken */

    /* With a script's delay(): when each user who is not waiting for a response sends again. */
    Deadline *users;
    uint32_t user_count;
    Deadlines thinking;
} Closed;

static Closed *closed_of(Arrivals *arrivals)
{
    return (Closed *)arrivals;
}

static void publish(Closed *closed, int64_t now_ns)
{
    Arrivals *arrivals = &closed->arrivals;
    arrivals->is_used_up =
        !closed->in_hand && closed->quota != UINT64_MAX && *closed->claimed >= closed->quota;
    arrivals->is_over |= arrivals->is_used_up || now_ns >= closed->end_ns;
    arrivals->next_due_ns = arrivals->is_over ? NEVER_NS
                            : closed->users   ? deadlines_next_ns(&closed->thinking)
                                              : closed->window_start_ns - closed->warmup_ns;
}

/* Tries to have this many in hand, and gives how many of them it has. */
static uint64_t claim(Closed *closed, uint64_t count)
{
    if (closed->quota == UINT64_MAX)
        return closed->in_hand = count;
    if (count > closed->in_hand) {
        uint64_t wanted = min_u64(count - closed->in_hand, closed->quota);
        uint64_t before = atomic_fetch_add_explicit(closed->claimed, wanted, memory_order_relaxed);
        closed->in_hand += min_u64(wanted, closed->quota - min_u64(before, closed->quota));
    }
    return min_u64(count, closed->in_hand);
}

static void hear(Arrivals *arrivals, uint32_t user, __attribute__((unused)) Ending ending,
                 int64_t finish_ns)
{
    Closed *closed = closed_of(arrivals);
    assert(user >= 1 && user <= closed->user_count);
    if (arrivals->is_over)
        return;
    int64_t delay_ns = max_ns(0, min_ns(feed_delay_ns(closed->feed), PLAN_MAX_TIME_NS));
    deadlines_set(&closed->thinking, &closed->users[user - 1], finish_ns + delay_ns);
    publish(closed, finish_ns);
}

/* As in wrk, the script's delay comes before a connection's first request too. */
static void begin(Arrivals *arrivals, int64_t window_start_ns)
{
    Closed *closed = closed_of(arrivals);
    closed->window_start_ns = window_start_ns;
    for (uint32_t user = 1; user <= closed->user_count; user++)
        hear(arrivals, user, (Ending){0}, window_start_ns - closed->warmup_ns);
    publish(closed, window_start_ns - closed->warmup_ns);
}

static uint32_t batch_size(Arrivals *arrivals, int64_t now_ns, uint32_t room,
                           __attribute__((unused)) uint32_t free_count)
{
    Closed *closed = closed_of(arrivals);
    return now_ns < closed->window_start_ns ? room : (uint32_t)claim(closed, room);
}

static bool take(Arrivals *arrivals, int64_t now_ns, bool ends_batch, Ticket *ticket)
{
    Closed *closed = closed_of(arrivals);
    bool counts = now_ns >= closed->window_start_ns;
    if (counts && !claim(closed, 1))
        return false;
    *ticket = (Ticket){.due_ns = now_ns};
    if (closed->users && ends_batch) {
        Deadline *user = deadlines_take_due(&closed->thinking, now_ns);
        assert(user);
        ticket->user = (uint32_t)(user - closed->users) + 1;
    }
    closed->in_hand -= counts;
    closed->taken += counts;
    publish(closed, now_ns);
    return true;
}

static uint64_t skip(Arrivals *arrivals, int64_t before_ns, uint64_t limit,
                     __attribute__((unused)) uint64_t *by_entry)
{
    Closed *closed = closed_of(arrivals);
    if (arrivals->is_over || before_ns <= closed->window_start_ns)
        return 0;
    uint64_t count = claim(closed, limit);
    closed->in_hand -= count;
    closed->taken += count;
    publish(closed, before_ns);
    return count;
}

static int64_t review(Arrivals *arrivals, int64_t now_ns, __attribute__((unused)) bool has_room)
{
    publish(closed_of(arrivals), now_ns);
    return arrivals->is_over ? NEVER_NS : closed_of(arrivals)->end_ns;
}

static void end_at(Arrivals *arrivals, int64_t end_ns)
{
    closed_of(arrivals)->end_ns = min_ns(closed_of(arrivals)->end_ns, end_ns);
}

static uint64_t scheduled(const Arrivals *arrivals)
{
    return ((const Closed *)arrivals)->taken;
}

static void free_closed(Arrivals *arrivals)
{
    deadlines_free(&closed_of(arrivals)->thinking);
    free(closed_of(arrivals)->users);
    free(arrivals);
}

static const ArrivalsKind CLOSED = {.begin = begin,
                                    .batch_size = batch_size,
                                    .take = take,
                                    .skip = skip,
                                    .hear = hear,
                                    .review = review,
                                    .end_at = end_at,
                                    .scheduled = scheduled,
                                    .free = free_closed};

Arrivals *arrivals_closed(const Plan *plan, const Schedule *schedule, uint32_t connections,
                          _Atomic uint64_t *claimed, Feed *feed)
{
    Lane shard;
    lane_init(&shard, schedule, 0, 1, 1);
    Closed *closed = memory_new(1, sizeof *closed);
    *closed =
        (Closed){.arrivals = {.kind = &CLOSED, .next_due_ns = NEVER_NS, .waiting_ns = NEVER_NS},
                 .feed = feed,
                 .warmup_ns = plan->warmup_ns,
                 .end_ns = NEVER_NS,
                 .quota = plan->requests ? lane_count_before(&shard, 1, UINT64_MAX) : UINT64_MAX,
                 .claimed = claimed};
    if (source_traits(plan->source)->delays) {
        closed->user_count = connections;
        closed->users = memory_new(closed->user_count, sizeof *closed->users);
    }
    return &closed->arrivals;
}
