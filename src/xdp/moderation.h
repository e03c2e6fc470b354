/*
 * When a thread lets a few responses collect before it looks, as a network card does before it
 * interrupts. To be woken for each one costs the thread more than the request does, and on veth it
 * costs the server too, whose CPU does the waking.
 *
 * A frame has its stamp, so the wait is in no latency as long as the server needs nothing from us
 * meanwhile. It might for a handshake, or for a large request or response. So the thread waits
 * only after a thousand segments in a row that were each a whole reply, and stops at any other.
 */
#pragma once

#include "base/bounds.h"
#include "base/units.h"
#include "tcp/stack.h"

enum { MODERATION_CALM_SEGMENTS = 1000, MODERATION_MOST_NS = 50 * NS_PER_US };

/* Set the first, and zero the rest. */
typedef struct {
    uint32_t most_responses; /* that may collect */
    int64_t wait_ns;         /* how long that takes, or 0 if the thread is not to wait */

    /* The time and the stack's counters, when the stretch that is being watched began. */
    int64_t since_ns;
    uint64_t patient, pressing;
} Moderation;

/* Call it after the stack has been given what came. */
static inline void moderation_review(Moderation *moderation, const TcpCounters *counters,
                                     int64_t now_ns)
{
    int64_t count = (int64_t)(counters->patient - moderation->patient);
    bool is_calm = counters->pressing == moderation->pressing;
    if (is_calm && count < MODERATION_CALM_SEGMENTS)
        return;
    int64_t gap_ns = is_calm ? (now_ns - moderation->since_ns) / count : 0;
    int64_t wait_ns = min_ns(gap_ns * moderation->most_responses, MODERATION_MOST_NS);
    /* A wait in which fewer than two come saves nothing. */
    moderation->wait_ns = wait_ns >= 2 * gap_ns ? wait_ns : 0;
    moderation->since_ns = now_ns;
    moderation->patient = counters->patient;
    moderation->pressing = counters->pressing;
}
