/* One thread of a run: it owns one of each of the engine's parts, and turns its loop. */
#pragma once

#include "load/arrivals_replay.h"
#include "load/control.h"
#include "load/idlers.h"
#include "load/origin.h"

/* What a worker is made from. All that it points to outlives the worker. */
typedef struct {
    Control *control;
    const Schedule *schedule;
    Deal *deal;          /* NULL in closed loop, and in a replay */
    ReplayQueue *replay; /* NULL without --replay */
    const LoadShape *shape;
    PoolSpec pool;                /* of each origin, but for its plan and addresses */
    const Plan *plans;            /* for each origin, with its destination and protocol */
    const AddressList *addresses; /* likewise */
    uint32_t users; /* this thread's share of a closed loop's, or the most that it may have */
    IdlersSpec idlers;
    Feed *feed;
    bool may_spin;
} WorkerSpec;

typedef struct {
    _Alignas(64) WorkerSpec spec; /* so that no two workers share a cache line */
    const Plan *plan;
    Timing timing;
    Arrivals *arrivals; /* with users, of journeys; and then each origin has those of its steps */
    Users *users;       /* or NULL */
    Unsent unstarted;   /* journeys that never begin */
    Origin *origins;
    unsigned origin_count;
    Pool *pools[SOURCE_MAX_ORIGINS];
    Flights *flights[SOURCE_MAX_ORIGINS];

    int64_t window_start_ns;
    int64_t hold_until_ns;               /* a paced window lasts to the end of its schedule */
    int64_t send_end_ns;                 /* no request is sent from here on */
    int64_t give_up_ns;                  /* none is waited for from here on */
    int64_t turn_ns;                     /* when the ledger's next page is due */
    int64_t busy_ns;                     /* in the window */
    int64_t idlers_ns;                   /* the part of that which went to idle connections */
    PacketCounts early_packets, packets; /* before the window, and until its last request ended */

    Ledger ledger;
    Idlers idlers;
} Worker;

/* Prepares a zeroed worker, on the thread that starts the run. Free it even if this fails. */
bool worker_init(Worker *worker, const WorkerSpec *spec, Error *error);
void worker_free(Worker *worker);

/* The thread: connects, counts itself ready, waits for the run's start or its stop, and runs. */
void worker_main(void *argument);

/* Once it is ready: how many of its connections came up. */
uint64_t worker_established(const Worker *worker);

/* From any thread: has it look at the run's Control. */
void worker_wake(Worker *worker);

/* Once its ledger is closed: where its window ended, from the window's start. */
int64_t worker_end_ns(const Worker *worker);

/* Once its thread has ended: adds all that is not on the ledger's pages to the result. */
void worker_report(Worker *worker, Result *result);
