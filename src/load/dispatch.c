#include "base/bounds.h"
#include "load/engine.h"

enum {
    /* At most this many requests, and a quarter of the pool, show how an idle server answers. */
    FIRST_REQUESTS = 16,
    /* Shed requests are no samples, so there is no need to wake for each. */
    SHED_STEP_NS = NS_PER_MS,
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

/* In closed loop the lane only counts the window's requests. */
static void take_from_lane(Worker *worker)
{
    if (!worker->plan->closed || worker->now_ns >= 0)
        lane_take(&worker->lane, 1);
}

/* How many requests the next connection should get in one write. */
static uint32_t batch_size(const Worker *worker, const Connection *connection)
{
    uint32_t room = pool_room(worker, connection);
    if (room == 1)
        return 1;
    if (worker->plan->closed)
        return worker->now_ns < 0 ? room : (uint32_t)lane_count_before(&worker->lane, 1, room);
    /* A backlog is spread over the free connections, not piled on one while others stand idle. */
    uint64_t free_count = worker->pool.free_count;
    int64_t before_ns = earliest(worker->now_ns + 1, worker->due_end_ns);
    uint64_t backlog = lane_count_before(&worker->lane, before_ns, room * free_count);
    return (uint32_t)((backlog + free_count - 1) / free_count);
}

static void begin_flight(Worker *worker, Flight *flight, Connection *connection)
{
    flight->due_ns = flight->sent_ns = worker->now_ns;
    flight->queue_ns = 0;
    if (!worker->plan->closed) {
        const LoadShape *shape = &worker->run->shape;
        uint64_t first = fewest(FIRST_REQUESTS, most(1, shape->connections * shape->depth / 4));
        flight->is_first = worker->lane.next_index < first * worker->plan->shard_count;
        flight->due_ns = worker->lane.next_due_ns;
        int64_t free_ns = earliest(pool_free_since_ns(worker, connection), worker->now_ns);
        flight->queue_ns = latest(free_ns, flight->due_ns) - flight->due_ns;
    }
    take_from_lane(worker);
    flight_start_timer(worker, flight);
    flight_park(flight, connection);
}

static void send_batch(Worker *worker, Connection *connection)
{
    /* The requests are made before the clock is read, so that a script's time is not the server's.
     */
    ListNode made;
    list_init(&made);
    Flight *flight;
    for (uint32_t left = batch_size(worker, connection); left && (flight = flight_new(worker));
         left--)
        list_append(&made, &flight->exchange.node);
    worker_read_clock(worker);
    while (!list_is_empty(&made)) {
        flight = flight_of(made.next);
        list_remove(made.next);
        begin_flight(worker, flight, connection);
    }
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

static void drop_due_before(Worker *worker, int64_t before_ns, Ending ending)
{
    Lane *lane = &worker->lane;
    before_ns = earliest(before_ns, worker->due_end_ns);
    if (lane->next_due_ns >= before_ns)
        return;
    lane_take(lane,
              lane_count_before(lane, earliest(before_ns, 0), UINT64_MAX)); /* the warm-up's */

    /* They waited by our fault for as long as a connection has been free, or else as the last sent
     * did. */
    const Connection *connection = pool_next(&worker->pool);
    uint64_t by_entry[SOURCE_MAX_ENTRIES];
    Drop drop = {.ending = ending, .by_entry = by_entry, .lag_ns = worker->ledger.last_lag_ns};
    if (connection)
        drop.lag_ns = latest(0, worker->now_ns - pool_free_since_ns(worker, connection));

    /* A histogram bucket at a time, since a backlog may hold billions. */
    while (lane->next_due_ns < before_ns) {
        drop.age_ns = worker->now_ns - lane->next_due_ns;
        uint64_t low_us = histogram_bucket_low_us(histogram_bucket(ledger_to_us(drop.age_ns)));
        int64_t younger_ns = worker->now_ns - (int64_t)low_us * NS_PER_US + NS_PER_US / 2 + 1;
        drop.count = lane_count_before(lane, earliest(before_ns, younger_ns), UINT64_MAX);
        if (worker->ledger.entry_count) {
            memset(by_entry, 0, sizeof by_entry);
            feed_share_unsent(worker->feed, drop.count, by_entry);
        }
        ledger_drop(&worker->ledger, &drop);
        lane_take(lane, drop.count);
    }
}

static void shed_late(Worker *worker)
{
    if (worker->plan->deadline_ns && !worker->plan->closed)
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
        connection_rest(worker, connection, earliest(delay_ns, PLAN_MAX_TIME_NS));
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
        connection_settle(worker, connection);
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
    uint64_t by_entry[SOURCE_MAX_ENTRIES] = {0};
    if (worker->ledger.entry_count)
        feed_share_unsent(worker->feed, 1, by_entry);
    ledger_drop(&worker->ledger,
                &(Drop){ending_failed(cause, ERROR_CONNECT), 1, by_entry, took_ns, 0});
    worker->ledger.last_finish_ns = worker->now_ns;
    take_from_lane(worker);
}
