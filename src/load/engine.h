/*
 * The state that the files of the engine share; nothing outside src/load includes this.
 *
 *   run.c         starts the threads and makes the result; collector.c gathers their intervals
 *   worker.c      a thread's loop
 *   dispatch.c    gives due requests to connections, or drops them
 *   connection.c  opens and closes a connection, and ends what it carried
 *   transfer.c    moves its bytes
 *   pool.c        which connections are free, and when to connect
 *   flight.c      a request from its send to its outcome
 *
 * Once the run has begun, every time in a worker is from the window's start.
 */
#pragma once

#include <pthread.h>
#include <semaphore.h>

#include "base/bounds.h"
#include "base/deadlines.h"
#include "load/ledger.h"
#include "load/run.h"
#include "load/waiter.h"
#include "net/clock.h"
#include "net/poller.h"
#include "request/feed.h"

/* Long before any time of a run, and safe to subtract from one. */
#define LONG_AGO_NS (INT64_MIN / 4)

/* How long a backlog may still go out after the end of the warm-up or the window. */
#define BACKLOG_GRACE_NS (100 * NS_PER_MS)

/* What all threads of a run share. All but the atomics is written before the workers read it. */
typedef struct {
    const Plan *plan;
    Schedule schedule;
    LoadShape shape;
    AddressList addresses;
    bool may_spin, server_is_local;
    sem_t *news;                  /* posted when the collector has something to look at */
    const atomic_bool *interrupt; /* set by a signal */
    bool interrupted; /* by that or by an observer; the collector's own, like the next */
    bool stop_passed_on;
    _Atomic int chosen_address; /* the first of `addresses` that answered, or -1 */
    atomic_bool any_came_up;
    _Atomic uint32_t ready_count; /* workers whose pool is ready */
    _Atomic int64_t origin_ns; /* the window's start on the monotonic clock; 0 until it is known */
    _Atomic int64_t stop_ns;   /* when the run was cut short, likewise; 0 if it was not */
} Run;

typedef enum {
    CONNECTION_WAITING,   /* closed, until the pool lets it connect */
    CONNECTION_ON_DEMAND, /* closed, until a request takes it */
    CONNECTION_CONNECTING,
    CONNECTION_HANDSHAKING, /* TLS */
    CONNECTION_GREETING,    /* the protocol's own handshake */
    CONNECTION_UP,
} ConnectionState;

typedef struct {
    Client client;
    ListNode place;      /* in one of the pool's lists, or none */
    ListNode *free_list; /* that list, if it is `idle` or `open` */
    ListNode parked;     /* exchanges that it will send as soon as it can */
    Deadline timer;      /* ends an attempt to connect, or a rest */
    int64_t since_ns;    /* when the attempt began, or when it came up */
    int64_t event_ns;    /* when its latest request ended, or its attempt took its latest step */
    int64_t service_ns;  /* of that request */
    int64_t lag_ns;      /* how much sooner a punctual generator would have reached that event */
    uint64_t sent;       /* requests since it came up */
    uint32_t in_flight, parked_count;
    uint32_t freed_next; /* in its ring of Pool.freed_ns */
    uint32_t dial_round; /* the worker's round in which its socket was made */
    int dial_errno;      /* why that failed at once, or 0 */
    uint8_t state;       /* a ConnectionState */
    uint8_t address;     /* its index in the run's list */
    bool resting;        /* until its timer */
    bool rested;         /* it has had the script's delay for its next request */
    bool is_measured;    /* its latest request is not the warm-up's */
    bool answered;       /* it has had a response since it came up */
    bool stood_idle;     /* before its first request, for long enough to be timed out */
    bool ever_up, ever_answered;
    bool metered; /* this attempt counts against Pool.connecting */
} Connection;

typedef struct {
    Exchange exchange;
    ListNode timer;         /* in Worker.flights, or in Worker.spare_flights */
    Connection *connection; /* NULL while it waits for another */
    int64_t due_ns, sent_ns, queue_ns, expires_ns;
    int64_t doubt_ns; /* the part of its service that may be our delay in looking */
    Reply reply;
    Buffer storage;
    uint16_t moves;             /* how often a server has refused it */
    uint32_t responses_at_move; /* Worker.responses when it was last refused */
    bool on_wire, retried, is_first;
} Flight;

typedef struct {
    Connection *connections;
    uint32_t count;
    /* For each connection a ring of the times at which its last `depth` requests would have ended.
     */
    int64_t *freed_ns;
    ListNode idle;       /* with nothing in flight, the longest idle first */
    ListNode open;       /* with some in flight and room for more */
    ListNode waiting;    /* to connect */
    uint32_t free_count; /* in `idle` and `open` */
    uint32_t up_count;
    Deadlines timers;

    /* Connecting starts slowly: each success earns two more attempts, and a failure ends the
     * credit. */
    uint32_t connecting, step, credit;
    uint32_t attempts;
    bool has_settled; /* every connection has had its first chance */
    int64_t backoff_ns, probe_ns;
    int64_t failed_ns; /* when an attempt last failed */
    int64_t outage_ns,
        outages_ns;          /* how long the current outage has lasted, and all in the window */
    uint32_t least_capacity; /* of any connection that came up, or 0 */
    Cause last_failure;      /* CAUSE_NONE once an attempt succeeds */
    Cause first_failure;
    uint64_t failures;
    uint64_t established, answered, reconnects;
    const Connection *timed;          /* the first to connect */
    int64_t connect_ns, handshake_ns; /* its times; 0 until known */
} Pool;

typedef struct {
    _Alignas(64) Run *run; /* so that no two workers share a cache line */
    const Plan *plan;
    ClientContext context;
    Feed *feed;
    uint32_t index;
    uint32_t round;                   /* of the loop */
    bool begun;                       /* the origin is known */
    bool delays, whole_batches;       /* what a script asks for */
    uint64_t requests_per_connection; /* UINT64_MAX for no limit */

    int64_t origin_ns, unix_origin_ns; /* what to take from the two clocks' readings */
    int64_t now_ns;                    /* the latest reading */
    int64_t looked_ns;                 /* no response can have waited unread since before this */
    int64_t due_end_ns;                /* no request falls due from here on */
    int64_t send_end_ns;               /* none is sent from here on */
    int64_t give_up_ns;                /* none is waited for from here on */
    int64_t expire_from_ns;            /* none times out before this */
    int64_t drop_ns;                   /* when a request was last dropped */
    int64_t unread_ns; /* how long the window's responses waited to be read, in all */
    int64_t turn_ns;   /* when the ledger's next page is due */

    /* The read that is being handled. */
    int64_t stamp_ns;     /* NEVER_NS if it has none */
    bool stamp_is_shared; /* it may be that of bytes which came after a response */

    Pool pool;
    Flight *flight_store;
    size_t flights_used;
    ListNode flights;       /* the first to expire first */
    ListNode spare_flights; /* the latest used first, while it is still in the cache */
    ListNode moved;         /* exchanges that a server refused, waiting for a connection */
    uint32_t responses;     /* so far; it may wrap */
    char *cause_details[CAUSE_COUNT];

    Lane lane;
    Waiter waiter;
    int64_t busy_ns; /* in the window */
    Ledger ledger;
    Poller poller;
    pthread_t thread;
} Worker;

static inline int64_t worker_read_clock(Worker *worker)
{
    return worker->now_ns = clock_now_ns() - worker->origin_ns;
}

/* How long something that has no stamp, and came after `since_ns`, may have waited for us to see
 * it. */
static inline int64_t worker_doubt_ns(const Worker *worker, int64_t since_ns)
{
    return max_ns(0, worker->now_ns - max_ns(worker->looked_ns, since_ns));
}

/* Between two turns of a connection the kernel's work drives its state out of the nearest caches.
 */
static inline void prefetch(const void *item, size_t bytes)
{
    for (size_t offset = 0; item && offset < bytes; offset += 64)
        __builtin_prefetch((const char *)item + offset, 1);
}

static inline Flight *flight_of(ListNode *exchange_node)
{
    return CONTAINER_OF(exchange_node, Flight, exchange.node);
}

/* run.c */

/* Cuts the run short now, unless it has been. Safe from any thread. */
void run_stop(Run *run);

/* collector.c */

typedef struct {
    const RunObserver *items;
    size_t count;
} Observers;

/*
 * Follows a run that has begun until every worker has closed its ledger, tells the observers, and
 * fills in the result's duration, tally, timeline and CPU time.
 */
void collector_follow(Run *run, Worker *workers, Observers observers, Result *result);

/* Sleeps until there is news or the monotonic clock reaches `until_ns`, and passes a stop on to the
 * workers. */
void collector_wait(Run *run, Worker *workers, int64_t until_ns);

/* worker.c */

/* Prepares a zeroed worker, on the thread that starts the run. Free it even if this fails. */
bool worker_init(Worker *worker, Run *run, uint32_t index, Error *error);

/* The thread: connects, counts itself ready, waits for the run's origin or its stop, and runs. */
void *worker_main(void *argument);
void worker_free(Worker *worker);

/* For a worker that has ended: its requests in the window, and where its window ended. */
uint64_t worker_scheduled(const Worker *worker);
int64_t worker_end_ns(const Worker *worker);

/* dispatch.c */

/* Sends what is due, in at most `writes` writes. True if it sent anything. */
bool dispatch_due(Worker *worker, unsigned writes);

/* Drops what is due and past its deadline, or has no server to go to. Gives when to look again. */
int64_t dispatch_drop_hopeless(Worker *worker);

/* Records the whole backlog as unsent. */
void dispatch_abandon(Worker *worker);

/* When the next request is due, or NEVER_NS if no more will be sent. */
int64_t dispatch_next_due_ns(const Worker *worker);

/* In closed loop a request falls due only by being tried, so a failed connect stands for one. */
void dispatch_count_failed_connect(Worker *worker, Cause cause, int64_t took_ns);

/* connection.c */

/* A server that closes an unused connection sooner is turning it away, not timing it out. */
#define IDLE_NS (50 * NS_PER_MS)

/* Why a connection ends. */
typedef struct {
    Cause cause;
    ErrorKind error;
    const char *detail;
} Loss;

Loss connection_errno_loss(int number);
void connection_dial(Worker *worker, Connection *connection);

/* The steps of connecting have no stamps, so any delay in taking one is booked as perhaps ours. */
void connection_note_step(Worker *worker, Connection *connection);

/* Closes one that has nothing in flight, or one that failed, and sees to its return. */
void connection_recycle(Worker *worker, Connection *connection);
void connection_lose(Worker *worker, Connection *connection, Loss loss);

/* Keeps requests off it for a time. */
void connection_rest(Worker *worker, Connection *connection, int64_t rest_ns);

/* Its timer is due. */
void connection_wake(Worker *worker, Connection *connection);

/* Ends a flight whose time is up, unless its response turns out to have come. */
void connection_expire(Worker *worker, Flight *flight);

/* Closes it for good, and fails what it still has as interrupted. */
void connection_abandon(Worker *worker, Connection *connection);

/* transfer.c */

void transfer_handle(Worker *worker, Connection *connection, PollerEvent event);

/* After any change: sends what is parked, flushes, closes if it is spent, and tells the pool. */
void transfer_settle(Worker *worker, Connection *connection);

/* pool.c */

void pool_init(Worker *worker);
void pool_free(Pool *pool);

/* The connection that the next request should take, or NULL. */
Connection *pool_next(const Pool *pool);

/* How many more requests a connection can be given now. */
uint32_t pool_room(const Worker *worker, const Connection *connection);

/* Puts a connection in the list that its state calls for. */
void pool_place(Worker *worker, Connection *connection);
void pool_withdraw(Pool *pool, Connection *connection);

/* When a punctual generator would have had room on it for one more request. */
int64_t pool_free_since_ns(const Worker *worker, const Connection *connection);

/* Notes when a request that has left the connection would have done so. */
void pool_note_freed(Worker *worker, Connection *connection, int64_t freed_ns);

/* Likewise for all its room at once, when it has come up. */
void pool_note_ready(Worker *worker, Connection *connection, int64_t ready_ns);

/* How an attempt to connect ended. */
void pool_note_attempt(Worker *worker, Connection *connection, Cause cause);

/* Has a closed connection connect again, when the pool lets it. */
void pool_enqueue(Worker *worker, Connection *connection);

/* A waiting connection that may connect now, or NULL. */
Connection *pool_take_to_dial(Worker *worker);

/* When pool_take_to_dial or a connection's timer next needs attention. */
int64_t pool_next_timer_ns(const Worker *worker);

/* Counts the pool's times from a later origin. */
void pool_shift(Pool *pool, int64_t by_ns);

/* Sets `has_settled` and `established` once that is so, and says whether it just did. */
bool pool_settle(Worker *worker);

/* Why nothing can be sent, while no connection is up and the last attempt failed; else CAUSE_NONE.
 */
Cause pool_outage(const Pool *pool);

/* flight.c */

extern const ClientEvents FLIGHT_EVENTS;

/* A flight that holds the source's next request, or NULL if the source has halted. */
Flight *flight_new(Worker *worker);

/* Starts its timeout from now, or starts it again. */
void flight_start_timer(Worker *worker, Flight *flight);

/* Gives it to a connection, which sends it when it settles. */
void flight_park(Flight *flight, Connection *connection);

/* Takes it off its connection, or off the list of those that wait for one. */
void flight_detach(Flight *flight);

/* Records its outcome and releases it. */
void flight_finish(Worker *worker, Flight *flight, Ending ending, int64_t finish_ns);

/* Keeps the words on the first failure of each cause. */
void flight_note_cause(Worker *worker, Cause cause, const char *detail);

/* The flight that expires first, or NULL. */
Flight *flight_first(const Worker *worker);

static inline Ending ending_failed(Cause cause, ErrorKind error)
{
    return (Ending){OUTCOME_FAILED, cause, error};
}
