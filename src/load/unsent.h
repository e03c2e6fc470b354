/* Requests that fell due and will never be sent: too late, or with no server to go to. */
#pragma once

#include "load/ledger.h"
#include "load/pool.h"

/* How long a backlog may still go out after the end of the warm-up or the window. */
#define UNSENT_GRACE_NS (100 * NS_PER_MS)

typedef struct {
    const Plan *plan;
    Arrivals *arrivals;
    Pool *pool;
    Ledger *ledger;
    int64_t window_start_ns;
    int64_t dropped_ns;  /* when one was last dropped; starts as LONG_AGO_NS */
    int64_t last_lag_ns; /* of the latest request that ended; the owner sets it */
} Unsent;

/* Drops what is past --deadline, and what is left of the warm-up once its grace is over. */
void unsent_shed(Unsent *unsent, int64_t now_ns);

/* While no connection has room, also fails what has no server to go to. Gives when to look again.
 */
int64_t unsent_review(Unsent *unsent, int64_t now_ns);

/* Records all that was due before a time as unsent. */
void unsent_abandon(Unsent *unsent, int64_t before_ns, int64_t now_ns);
