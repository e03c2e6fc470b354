#include <math.h>

#include "base/bounds.h"
#include "load/engine.h"

enum {
    /* At most this many requests, and a quarter of the pool, show how an idle server answers. */
    FIRST_REQUESTS = 16,
    /* Shed requests are no samples, so there is no need to wake for each. */
    SHED_STEP_NS = NS_PER_MS,
    /* The shortest outage that ends a closed loop with no time limit. */
    MIN_PATIENCE_NS = 2 * NS_PER_S,
};

int64_t dispatch_next_due_ns(const Worker *worker)
{
    int64_t due_ns = worker->lane.next_due_ns;
    if (due_ns == NEVER_NS || worker->now_ns >= worker->send_end_ns)
        return NEVER_NS;
    if (worker->plan->closed)
        return -worker->plan->warmup_ns;
    return due_ns < worker->due_end_ns ? due_ns : NEVER_NS;
}

/* How many requests the next connection should get in one write. */
static uint32_t batch_size(const Worker *worker, const Connection *connection)
{
    uint32_t room = pool_room(worker, connection);
    if (room == 1)
        return 1;
    if (worker->plan->closed)
        return worker->now_ns < 0 || !worker->plan->requests
                   ? room
                   : (uint32_t)lane_count_before(&worker->lane, 1, room);
    /* A backlog is spread over the free connections, not piled on one while others stand idle. */
    uint64_t free_count = worker->pool.free_count;
    int64_t before_ns = min_ns(worker->now_ns + 1, worker->due_end_ns);
    uint64_t backlog = lane_count_before(&worker->lane, before_ns, room * free_count);
    return (uint32_t)((backlog + free_count - 1) / free_count);
}

/* How much of a wait for this connection, which has room now, is the generator's fault. */
static int64_t own_part_ns(const Worker *worker, const Connection *connection, int64_t wait_ns)
{
    int64_t own_ns =
        min_ns(wait_ns, max_ns(0, worker->now_ns - pool_free_since_ns(worker, connection)));
    if (!worker->plan->deadline_ns ||
        worker->drop_ns < connection->event_ns - connection->service_ns)
        return own_ns;
    /*
     * Once requests are shed, a punctual generator would have sent others, so the lag carried from
     * earlier turns means nothing, and would come to fill the capped wait. This turn alone splits
     * it.
     */
    double late_ns = (double)(worker->now_ns - connection->event_ns);
    double share = late_ns / (late_ns + (double)connection->service_ns + 1);
    return min_ns(own_ns, (int64_t)fmax(late_ns, share * (double)wait_ns));
}

static void begin_flight(Worker *worker, Flight *flight, Connection *connection)
{
    flight->due_ns = flight->sent_ns = worker->now_ns;
    flight->queue_ns = 0;
    if (!worker->plan->closed) {
        const LoadShape *shape = &worker->run->shape;
        uint64_t first = min_u64(FIRST_REQUESTS, max_u64(1, shape->connections * shape->depth / 4));
        flight->is_first = worker->lane.next_index < first * worker->plan->shard_count;
        flight->due_ns = worker->lane.next_due_ns;
        int64_t wait_ns = worker->now_ns - flight->due_ns;
        flight->queue_ns = wait_ns - own_part_ns(worker, connection, wait_ns);
        lane_take(&worker->lane, 1);
    }
    flight_start_timer(worker, flight);
    flight_park(flight, connection);
}

static void send_batch(Worker *worker, Connection *connection)
{
    /* The requests are made before the clock is read, so that a script's time is not the server's.
     */
    Flight *made[PLAN_MAX_DEPTH];
    uint32_t count = 0;
    for (uint32_t wanted = batch_size(worker, connection);
         count < wanted && (made[count] = flight_new(worker));)
        count++;
    worker_read_clock(worker);
    for (uint32_t i = 0; i < count; i++)
        begin_flight(worker, made[i], connection);
    /* In closed loop the lane only counts the window's requests. */
    if (worker->plan->closed && worker->now_ns >= 0)
        lane_take(&worker->lane, count);
    connection->rested = false;
}

static void send_moved(Worker *worker, Connection *connection)
{
    for (uint32_t room = pool_room(worker, connection); room && !list_is_empty(&worker->moved);
         room--) {
        Flight *flight = flight_of(worker->moved.next);
        flight_detach(flight);
        flight_park(flight, connection);
    }
}

static void drop(Worker *worker, Drop requests)
{
    uint64_t by_entry[SOURCE_MAX_ENTRIES] = {0};
    if (worker->ledger.entry_count)
        feed_share_unsent(worker->feed, requests.count, by_entry);
    requests.by_entry = by_entry;
    ledger_drop(&worker->ledger, &requests);
    lane_take(&worker->lane, requests.count);
}

static void drop_due_before(Worker *worker, int64_t before_ns, Ending ending)
{
    Lane *lane = &worker->lane;
    before_ns = min_ns(before_ns, worker->due_end_ns);
    if (lane->next_due_ns >= before_ns)
        return;
    lane_take(lane, lane_count_before(lane, min_ns(before_ns, 0), UINT64_MAX)); /* the warm-up's */
    worker->drop_ns = worker->now_ns;
    const Connection *connection = pool_next(&worker->pool);

    /* A histogram bucket at a time, since a backlog may hold billions; shed requests are in none.
     */
    while (lane->next_due_ns < before_ns) {
        int64_t age_ns = worker->now_ns - lane->next_due_ns;
        uint64_t low_us = histogram_bucket_low_us(histogram_bucket(ledger_to_us(age_ns)));
        int64_t until_ns =
            min_ns(before_ns, worker->now_ns - (int64_t)low_us * NS_PER_US + NS_PER_US / 2 + 1);
        if (ending.outcome == OUTCOME_SHED) {
            until_ns = before_ns;
            age_ns -= (before_ns - lane->next_due_ns) / 2;
        }
        uint64_t count = lane_count_before(lane, until_ns, UINT64_MAX);
        /* With no connection free, they are as much our fault as the last one sent. */
        int64_t lag_ns =
            connection ? own_part_ns(worker, connection, age_ns) : worker->ledger.last_lag_ns;
        drop(worker, (Drop){.ending = ending, .count = count, .age_ns = age_ns, .lag_ns = lag_ns});
    }
}

static void shed_late(Worker *worker)
{
    Lane *lane = &worker->lane;
    if (worker->plan->closed)
        return;
    /* The warm-up's backlog ends as the window's does, or it would take the window's turn. */
    if (lane->next_due_ns < 0 && worker->now_ns >= BACKLOG_GRACE_NS)
        lane_take(lane, lane_count_before(lane, 0, UINT64_MAX));
    if (worker->plan->deadline_ns)
        drop_due_before(worker, worker->now_ns - worker->plan->deadline_ns,
                        (Ending){OUTCOME_SHED, CAUSE_DEADLINE, ERROR_DEADLINE});
}

/* Lets the script keep the connection waiting before its next request. */
static bool rests_first(Worker *worker, Connection *connection)
{
    if (!worker->delays || connection->rested)
        return false;
    connection->rested = true;
    int64_t delay_ns = feed_delay_ns(worker->feed);
    worker_read_clock(worker);
    if (delay_ns > 0)
        connection_rest(worker, connection, min_ns(delay_ns, PLAN_MAX_TIME_NS));
    return delay_ns > 0;
}

bool dispatch_due(Worker *worker, unsigned writes)
{
    unsigned done = 0;
    for (Connection *connection; done < writes && (connection = pool_next(&worker->pool)); done++) {
        if (!list_is_empty(&worker->moved)) {
            send_moved(worker, connection);
        } else {
            shed_late(worker);
            if (dispatch_next_due_ns(worker) > worker->now_ns)
                break;
            if (rests_first(worker, connection))
                continue;
            send_batch(worker, connection);
        }
        /* To the back of its list, should it still have room. */
        pool_withdraw(&worker->pool, connection);
        transfer_settle(worker, connection);
    }
    return done > 0;
}

int64_t dispatch_drop_hopeless(Worker *worker)
{
    if (worker->plan->closed || worker->pool.free_count)
        return NEVER_NS;
    Cause outage = pool_outage(&worker->pool);
    if (outage)
        drop_due_before(worker, worker->now_ns + 1, ending_failed(outage, ERROR_CONNECT));
    shed_late(worker);
    int64_t due_ns = dispatch_next_due_ns(worker);
    if (outage || due_ns == NEVER_NS)
        return due_ns;
    return worker->plan->deadline_ns ? due_ns + worker->plan->deadline_ns + SHED_STEP_NS : NEVER_NS;
}

void dispatch_abandon(Worker *worker)
{
    if (worker->plan->closed)
        return;
    shed_late(worker);
    drop_due_before(worker, worker->now_ns + 1, (Ending){.outcome = OUTCOME_UNSENT});
}

void dispatch_count_failed_connect(Worker *worker, Cause cause, int64_t took_ns)
{
    if (!worker->plan->closed || !worker->begun || worker->now_ns < 0 ||
        !pool_outage(&worker->pool) || dispatch_next_due_ns(worker) == NEVER_NS)
        return;
    /* With no time limit, one request for each probe could take days. */
    bool gives_up = !worker->plan->duration_ns &&
                    worker->pool.outage_ns > max_ns(worker->plan->timeout_ns, MIN_PATIENCE_NS);
    uint64_t count = gives_up ? lane_count_before(&worker->lane, 1, UINT64_MAX) : 1;
    drop(worker,
         (Drop){.ending = ending_failed(cause, ERROR_CONNECT), .count = count, .age_ns = took_ns});
    worker->ledger.last_finish_ns = worker->now_ns;
}
