/*
 * Waking on time. A sleeping thread wakes some microseconds late, so where it may, it sleeps until
 * a little before a request is due and spins through the rest. That margin follows the delays it
 * sees.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Set the first two, zero the rest. */
typedef struct {
    bool may_spin, may_nap;
    int64_t margin_ns;
} Waiter;

/* Asks the kernel for exact timers and, for a thread that keeps a schedule, a CPU as soon as it
 * wakes. */
void waiter_prepare_thread(bool keeps_schedule);

/* How long to sleep when a request is due in `until_due_ns` and other work in `until_other_ns`. */
int64_t waiter_sleep_ns(const Waiter *waiter, int64_t until_due_ns, int64_t until_other_ns);

/* Learns from a sleep before a request that ran out this much later than asked. */
void waiter_learn(Waiter *waiter, int64_t late_ns);

/*
 * Sleeps a moment without watching the sockets, if the service times show a queue at the server.
 * A local server pays for each time that it wakes us, which can cost it a fifth of its rate, and
 * with a queue to work on it does not miss requests that come a few percent of their latency later.
 */
void waiter_nap(const Waiter *waiter, int64_t latest_service_ns, int64_t least_service_ns,
                int64_t limit_ns);
