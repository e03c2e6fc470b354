/*
 * What one thread knows about time: the latest reading of the clock, how to wake punctually, and
 * when the bytes that it reads really arrived. Times are on the transport's clock.
 */
#pragma once

#include "base/bounds.h"
#include "net/transport.h"

/* Set the first two, and zero the rest. */
typedef struct {
    Transport *transport;
    bool may_spin;

    int64_t now_ns;   /* the latest reading */
    uint32_t round;   /* counts the waits */
    int64_t awake_ns; /* when the latest wait ended, or should have */

    int64_t margin_ns;     /* how long before a request is due the thread stops sleeping */
    int64_t polled_ns;     /* when a wait last reported every socket that had something */
    int64_t looked_ns;     /* nothing can have waited unnoticed since before this */
    int64_t believable_ns; /* an older stamp may be left over from before a retransmission */
    uint8_t unchecked_reads;
    bool saw_reordering;
} Timing;

static inline int64_t timing_read(Timing *timing)
{
    return timing->now_ns = timing->transport->now_ns(timing->transport);
}

/*
 * Waits for events until a request is due or other work is, and says whether it asked to sleep. A
 * sleeper wakes some microseconds late, so a thread that may spin returns that much before a
 * request is due, and its caller comes round again.
 */
bool timing_wait(Timing *timing, int64_t due_ns, int64_t other_ns, TransportNews *news);

/* How long something without a stamp, which came after `since_ns`, may have waited to be noticed.
 */
static inline int64_t timing_doubt_ns(const Timing *timing, int64_t since_ns)
{
    return max_ns(0, timing->now_ns - max_ns(timing->looked_ns, since_ns));
}

/*
 * Whether the stamp of a read from this socket is when its bytes could first be read. Once it is
 * not, no later stamp of that socket can be relied on either.
 */
bool timing_believes_stamp(Timing *timing, int socket, int64_t stamp_ns);
