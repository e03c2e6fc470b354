/*
 * One thread's connections to one origin: which of them takes the next request, when a closed one
 * connects again, and how many there are. Every call on a connection goes through here, so that the
 * pool hears what became of it.
 */
#pragma once

#include "load/pacer.h"
#include "load/routes.h"

typedef struct {
    Connection connection;
    ListNode node;         /* in the list that `place` names */
    int64_t free_since_ns; /* while it has room: since when, had the generator been punctual */
    uint16_t room;         /* as counted in the pool's */
    uint8_t place, stage;  /* pool.c's own */
    uint8_t failures;      /* addresses that its attempt has found silent */
    bool is_paced : 1;     /* its attempt is one of the pacer's */
    bool is_held : 1;      /* by one user, so that no other request takes it */
    bool ever_up : 1, ever_answered : 1, answered_in_window : 1;
} PoolMember;

/* One thread's part of the run's pool. */
typedef struct {
    const Plan *plan;
    const AddressList *addresses;
    uint32_t thread, threads;
    uint32_t first_count, most_count; /* equal, unless it grows */
    double rate;                      /* the most that this thread is to send a second */
} PoolSpec;

/* What the pool has seen so far. */
typedef struct {
    uint64_t established; /* before the load began */
    uint64_t answered, answered_in_window;
    uint64_t reconnects;
    AddressText address; /* where those went, if that is one place; or "" */
    uint32_t peak;
    uint32_t least_capacity;          /* of any connection that came up, or 0 */
    int64_t connect_ns, handshake_ns; /* of the first to come up; 0 until then */
} PoolFacts;

typedef struct {
    PoolSpec spec;
    Wire *wire;
    PoolMember *members;
    uint32_t count;
    bool whole_batches; /* a script's pipeline goes out whole, on one connection */
    bool is_ready;      /* pool_become_ready has said so */
    bool is_needed;     /* more requests may fall due; the owner clears it */

    ListNode idle;       /* with nothing in flight, the longest idle first */
    ListNode reserve;    /* idle too, but used only when those are all busy */
    ListNode open;       /* with some in flight and room for more */
    ListNode waiting;    /* to connect, when the pacer allows */
    uint32_t free_count; /* in the first three */
    uint32_t open_count;
    uint64_t room; /* on those */
    uint32_t coming_count, up_count;
    uint32_t first_attempts;
    uint32_t spare_room; /* what a growing pool keeps in hand */
    int64_t quickest_attempt_ns;

    Pacer pacer;
    Routes routes;
    const PoolMember *first_to_connect;
    PoolFacts facts;

    /* Attempts that failed in an outage with no request on them, for the owner to take. */
    uint32_t failed_probes;
    int64_t failed_probe_ns; /* how long the latest took */
    int64_t outage_since_ns;
} Pool;

void pool_init(Pool *pool, const PoolSpec *spec, Wire *wire);

/* Closes every connection. Requests that were still on one end as interrupted. */
void pool_free(Pool *pool);

/* True, and the load may begin, once every connection has had its first chance to come up. */
bool pool_become_ready(Pool *pool);

/* The connection that the next request should take, or NULL. It has `room` for that many. */
static inline PoolMember *pool_next(const Pool *pool)
{
    /* Behind another request, one could wait for it, so an idle connection comes first. */
    const ListNode *list = !list_is_empty(&pool->idle)      ? &pool->idle
                           : !list_is_empty(&pool->reserve) ? &pool->reserve
                                                            : &pool->open;
    return list_is_empty(list) ? NULL : CONTAINER_OF(list->next, PoolMember, node);
}

/* Sends what has been parked on it, and connects first if need be. */
void pool_send(Pool *pool, PoolMember *member);

/* Keeps a connection for one user, and closes it once that user has no more use for it. */
void pool_hold(Pool *pool, PoolMember *member);
void pool_let_go(Pool *pool, PoolMember *member);

/* Whether an event with this owner is for pool_handle. */
static inline bool pool_owns(const Pool *pool, const void *owner)
{
    return (uintptr_t)owner - (uintptr_t)pool->members < pool->count * sizeof(PoolMember);
}

void pool_handle(Pool *pool, TransportEvent event);

/* Connects what may connect now, and ends what is out of time. */
void pool_run_timers(Pool *pool);
int64_t pool_next_timer_ns(const Pool *pool);

/* Adds a connection if too little room is left. Call it when there is nothing else to do. */
bool pool_grow(Pool *pool);

/* Ends every request that is still under way, as interrupted. */
void pool_abandon_requests(Pool *pool);

void pool_note_response(Pool *pool, Connection *connection, bool is_in_window);

/* Why nothing can be sent, while no connection is up and the last attempt failed; or CAUSE_NONE. */
static inline Cause pool_outage(const Pool *pool)
{
    return pool->up_count || pool->free_count ? CAUSE_NONE : pool->pacer.last_failure;
}

/* How many connections are down because attempts to connect are failing. */
static inline uint32_t pool_down_count(const Pool *pool)
{
    return pool->pacer.last_failure ? pool->coming_count : 0;
}
