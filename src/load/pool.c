#include <stdlib.h>

#include "base/bounds.h"
#include "base/memory.h"
#include "load/engine.h"

enum {
    /* Attempts under way at once, over all threads: half the smallest common listen queue. */
    CONNECT_STEP = 64,
    MIN_BACKOFF_NS = 5 * NS_PER_MS,
    MAX_BACKOFF_NS = 50 * NS_PER_MS,
};

static Connection *first_in(const ListNode *list)
{
    return list_is_empty(list) ? NULL : CONTAINER_OF(list->next, Connection, place);
}

void pool_init(Worker *worker)
{
    Pool *pool = &worker->pool;
    pool->count = worker->lane.own_connections;
    pool->connections = memory_new(pool->count, sizeof(Connection));
    pool->step = pool->credit = (uint32_t)max_u64(2, CONNECT_STEP / worker->run->shape.threads);
    list_init(&pool->idle);
    list_init(&pool->open);
    list_init(&pool->waiting);
    if (!worker->plan->closed) {
        size_t slots = (size_t)pool->count * worker->context.depth;
        pool->freed_ns = memory_new(slots, sizeof(int64_t));
        for (size_t i = 0; i < slots; i++)
            pool->freed_ns[i] = LONG_AGO_NS;
    }
    for (Connection *each = pool->connections; each < pool->connections + pool->count; each++) {
        each->client.link.fd = -1;

        each->state = worker->plan->connect_each ? CONNECTION_ON_DEMAND : CONNECTION_WAITING;
        list_init(&each->client.exchanges);
        list_init(&each->parked);
        list_init(&each->place);
        if (each->state == CONNECTION_WAITING)
            list_append(&pool->waiting, &each->place);
        else
            pool_place(worker, each);
    }
}

void pool_free(Pool *pool)
{
    deadlines_free(&pool->timers);
    free(pool->connections);
    free(pool->freed_ns);
}

Connection *pool_next(const Pool *pool)
{
    /* Behind another request, one could wait for it, so an idle connection comes first. */
    return first_in(list_is_empty(&pool->idle) ? &pool->open : &pool->idle);
}

static uint32_t capacity_of(const Worker *worker, const Connection *connection)
{
    return connection->state == CONNECTION_UP ? connection->client.capacity : worker->context.depth;
}

uint32_t pool_room(const Worker *worker, const Connection *connection)
{
    uint32_t held = connection->in_flight + connection->parked_count;
    bool can_write = connection->state == CONNECTION_UP && !connection->client.draining &&
                     !link_is_blocked(&connection->client.link);
    /* A script's pipeline goes out whole, on one connection. */
    if ((!can_write && connection->state != CONNECTION_ON_DEMAND) || connection->resting ||
        held >= capacity_of(worker, connection) || (held && worker->whole_batches))
        return 0;
    uint64_t promised = connection->sent + connection->parked_count;
    uint64_t allowed =
        worker->requests_per_connection - min_u64(promised, worker->requests_per_connection);
    return (uint32_t)min_u64(capacity_of(worker, connection) - held, allowed);
}

void pool_withdraw(Pool *pool, Connection *connection)
{
    if (!connection->free_list)
        return;
    list_remove(&connection->place);
    connection->free_list = NULL;
    pool->free_count--;
}

void pool_place(Worker *worker, Connection *connection)
{
    Pool *pool = &worker->pool;
    ListNode *list = connection->in_flight || connection->parked_count ? &pool->open : &pool->idle;
    if (!pool_room(worker, connection))
        list = NULL;
    if (list == connection->free_list)
        return;
    pool_withdraw(pool, connection);
    if (list) {
        list_append(list, &connection->place);
        connection->free_list = list;
        pool->free_count++;
    }
}

static int64_t *ring_of(const Worker *worker, const Connection *connection)
{
    return worker->pool.freed_ns +
           (size_t)(connection - worker->pool.connections) * worker->context.depth;
}

int64_t pool_free_since_ns(const Worker *worker, const Connection *connection)
{
    /* With room for n more, the oldest of that room was made by the nth latest request to end. */
    uint32_t room =
        capacity_of(worker, connection) - connection->in_flight - connection->parked_count;
    uint32_t next = connection->freed_next;
    uint32_t slot = next >= room ? next - room : next + worker->context.depth - room;
    return ring_of(worker, connection)[slot];
}

void pool_note_freed(Worker *worker, Connection *connection, int64_t freed_ns)
{
    if (!worker->pool.freed_ns)
        return;
    ring_of(worker, connection)[connection->freed_next++] = freed_ns;
    if (connection->freed_next == worker->context.depth)
        connection->freed_next = 0;
}

void pool_note_ready(Worker *worker, Connection *connection, int64_t ready_ns)
{
    for (size_t i = 0; i < worker->context.depth; i++)
        pool_note_freed(worker, connection, ready_ns);
}

/* An outage is seen from one failed attempt to the next attempt's end. */
static void time_outage(Worker *worker)
{
    Pool *pool = &worker->pool;
    bool goes_on = worker->begun && pool->last_failure && !pool->up_count;
    pool->outage_ns = goes_on ? pool->outage_ns + worker->now_ns - pool->failed_ns : 0;
    if (goes_on)
        pool->outages_ns += max_ns(0, worker->now_ns - max_ns(pool->failed_ns, 0));
    pool->failed_ns = worker->now_ns;
}

static void earn_credit(Pool *pool, uint32_t attempts)
{
    pool->credit = (uint32_t)min_u64(pool->credit + attempts, pool->step);
}

void pool_note_attempt(Worker *worker, Connection *connection, Cause cause)
{
    Pool *pool = &worker->pool;
    pool->connecting -= connection->metered;
    connection->metered = false;
    time_outage(worker);
    pool->last_failure = cause;
    if (!cause) {
        if (!pool->least_capacity || connection->client.capacity < pool->least_capacity)
            pool->least_capacity = connection->client.capacity;
        pool->up_count++;
        pool->reconnects += connection->ever_up && worker->begun && worker->now_ns >= 0;
        connection->ever_up = true;
        pool->backoff_ns = 0;
        earn_credit(pool, 2);
        return;
    }
    if (!pool->failures++)
        pool->first_failure = cause;
    /* At the start, one failure among successes must not keep the others from their turn. */
    if (pool->has_settled)
        pool->credit = 0;
    pool->backoff_ns = min_ns(max_ns(2 * pool->backoff_ns, MIN_BACKOFF_NS), MAX_BACKOFF_NS);
    pool->probe_ns = worker->now_ns + pool->backoff_ns;
}

void pool_enqueue(Worker *worker, Connection *connection)
{
    Pool *pool = &worker->pool;
    connection->state = CONNECTION_WAITING;
    list_append(&pool->waiting, &connection->place);
    if (!pool->last_failure)
        earn_credit(pool, 1);
}

/* When the first waiting connection may connect. Without credit, one at a time probes. */
static int64_t next_dial_ns(const Worker *worker)
{
    const Pool *pool = &worker->pool;
    if (list_is_empty(&pool->waiting) || pool->connecting >= pool->step)
        return NEVER_NS;
    if (!pool->has_settled)
        return pool->credit && pool->attempts < pool->count ? LONG_AGO_NS : NEVER_NS;
    if (pool->credit)
        return LONG_AGO_NS;
    return pool->connecting ? NEVER_NS : pool->probe_ns;
}

Connection *pool_take_to_dial(Worker *worker)
{
    Pool *pool = &worker->pool;
    if (next_dial_ns(worker) > worker->now_ns)
        return NULL;
    Connection *connection = first_in(&pool->waiting);
    list_remove(&connection->place);
    pool->credit -= pool->credit > 0;
    pool->attempts++;
    pool->connecting++;
    connection->metered = true;
    return connection;
}

int64_t pool_next_timer_ns(const Worker *worker)
{
    return min_ns(next_dial_ns(worker), deadlines_next_ns(&worker->pool.timers));
}

void pool_shift(Pool *pool, int64_t by_ns)
{
    pool->probe_ns -= by_ns;
    pool->failed_ns -= by_ns;
    for (Connection *each = pool->connections; each < pool->connections + pool->count; each++) {
        each->since_ns -= by_ns;
        each->event_ns -= by_ns;
        each->timer.at_ns -= by_ns;
    }
}

bool pool_settle(Worker *worker)
{
    Pool *pool = &worker->pool;
    if (pool->has_settled || pool->connecting || next_dial_ns(worker) != NEVER_NS)
        return false;
    for (size_t i = 0; i < pool->count; i++)
        pool->established += pool->connections[i].ever_up;
    return pool->has_settled = true;
}

Cause pool_outage(const Pool *pool)
{
    return pool->up_count || pool->free_count ? CAUSE_NONE : pool->last_failure;
}
