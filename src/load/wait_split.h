/*
 * Whose fault it is that a request was sent late: the pool's (queue) or the generator's (lag).
 *
 * Say that the generator stops for a second. Afterwards it sends the backlog, every connection is
 * busy, and the later requests seem to wait for a connection. They would not have, had the earlier
 * ones gone out on time. So each connection remembers how far behind it is of the same connection
 * in a punctual generator, and a request's queue ends when that twin would have come free.
 */
#pragma once

#include <math.h>

#include "base/bounds.h"

/* A connection's latest turn: a request that ended, or a step of connecting. */
typedef struct {
    int64_t end_ns;
    int64_t lag_ns;     /* how much sooner a punctual generator would have got there */
    int64_t service_ns; /* of the latest request */
} Turn;

static inline int64_t turn_punctual_end_ns(const Turn *turn)
{
    return turn->end_ns - turn->lag_ns;
}

/*
 * The generator's part of a wait that ends now, on a connection whose twin has had room since
 * `free_since_ns`. Requests were last dropped unsent at `dropped_ns`.
 */
static inline int64_t wait_split_lag_ns(const Turn *turn, int64_t free_since_ns, int64_t wait_ns,
                                        int64_t dropped_ns, int64_t now_ns)
{
    int64_t lag_ns = min_ns(wait_ns, max_ns(0, now_ns - free_since_ns));
    if (dropped_ns < turn->end_ns - turn->service_ns)
        return lag_ns;
    /*
     * A deadline caps the wait, but not the lag that a connection gathers turn by turn, which would
     * come to fill it. So while requests are shed, the wait is split as the last turn's time was:
     * between our delay and the server's service.
     */
    double delay_ns = (double)(now_ns - turn->end_ns);
    double share = delay_ns / (delay_ns + (double)turn->service_ns + 1);
    return min_ns(lag_ns, (int64_t)fmax(delay_ns, share * (double)wait_ns));
}
