/* When each send of a batch left, for transports that give the kernel several in one call. */
#pragma once

#include "base/bounds.h"
#include "base/units.h"
#include "net/transport.h"

/* A batch of sends is sized to take this long, so that we know within a few us when each left. */
enum { SEND_BATCH_NS = 40 * NS_PER_US };

typedef struct {
    int64_t usual_ns; /* that the kernel takes for one send of a batch */
} SendPace;

/*
 * Fills in the times of a batch that the kernel sent between these two moments.
 *
 * The kernel does not say when it made each send, but it makes them in order, and they cost about
 * the same. To put a send too late would flatter the server, so each is taken to cost three
 * quarters of the mean: if eight took 32 us, they left 3 us apart, with 8 us of doubt.
 *
 * If they took 1,032 us where 32 is usual, the thread was held up somewhere among them. They are
 * still said to have left 3 us apart, and the doubt is 1,008 us.
 */
static inline void send_pace_spread(SendPace *pace, TransportDeparture *batch, unsigned count,
                                    int64_t start_ns, int64_t end_ns)
{
    /* The usual time moves by this much towards that of each batch, and so to a median. */
    enum { STEP_NS = 100 };
    int64_t took_ns = end_ns - start_ns, each_ns = took_ns / count;
    pace->usual_ns += each_ns > pace->usual_ns ? STEP_NS : -STEP_NS;
    each_ns = max_ns(0, min_ns(each_ns, pace->usual_ns)) * 3 / 4;
    for (unsigned i = 0; i < count; i++) {
        batch[i].left_ns = start_ns + i * each_ns;
        batch[i].doubt_ns = took_ns - count * each_ns;
    }
}
