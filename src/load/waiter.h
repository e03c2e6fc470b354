/*
 * Waking on time. A sleeping thread wakes some microseconds late, so where it may, it sleeps until
 * a little before a request is due and spins through the rest. That margin follows the delays it
 * sees.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Set `may_spin`, zero the rest. */
typedef struct {
    bool may_spin;
    int64_t margin_ns;
} Waiter;

/* How long to sleep when a request is due in `until_due_ns` and other work in `until_other_ns`. */
int64_t waiter_sleep_ns(const Waiter *waiter, int64_t until_due_ns, int64_t until_other_ns);

/* Learns from a sleep before a request that ran out this much later than asked. */
void waiter_learn(Waiter *waiter, int64_t late_ns);
