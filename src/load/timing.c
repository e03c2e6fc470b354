#include "load/timing.h"

#include "base/units.h"

enum {
    MIN_MARGIN_NS = 20 * NS_PER_US,
    MAX_MARGIN_NS =
        70 * NS_PER_US, /* at 1,000 requests a second, spinning stays under 7% of a core */
    /* With steps in this ratio, the margin comes to rest where one wake-up in twenty is late. */
    STEP_UP_NS = 1900,
    STEP_DOWN_NS = 100,

    /* A packet gets its stamp at most about this long before a waiting thread hears of it. */
    STAMP_LEAD_NS = 50 * NS_PER_US,
    /* A round of the loop that took longer than this was held up. */
    LONGEST_ROUND_NS = 10 * NS_PER_MS,
};

static int64_t margin_ns(const Timing *timing)
{
    return timing->margin_ns ? timing->margin_ns : MAX_MARGIN_NS;
}

static void learn_margin(Timing *timing, int64_t late_ns)
{
    int64_t step_ns = late_ns > margin_ns(timing) ? STEP_UP_NS : -STEP_DOWN_NS;
    timing->margin_ns = max_ns(MIN_MARGIN_NS, min_ns(margin_ns(timing) + step_ns, MAX_MARGIN_NS));
}

bool timing_wait(Timing *timing, int64_t due_ns, int64_t other_ns, TransportNews *news)
{
    int64_t start_ns = timing->now_ns,
            early_ns = due_ns - (timing->may_spin ? margin_ns(timing) : 0);
    int64_t sleep_ns = max_ns(0, min_ns(early_ns, other_ns) - start_ns);
    *news = timing->transport->wait(timing->transport, sleep_ns);
    timing->round++;
    timing->now_ns = news->now_ns;
    timing->awake_ns = min_ns(timing->now_ns, start_ns + sleep_ns);
    if (sleep_ns && early_ns < other_ns && !news->count && timing->now_ns > timing->awake_ns)
        learn_margin(timing, timing->now_ns - timing->awake_ns);

    /* A sleeper would have been woken by anything that came, unless the process was stopped. */
    timing->looked_ns = !sleep_ns               ? timing->polled_ns
                        : news->was_interrupted ? start_ns
                                                : timing->awake_ns;
    timing->believable_ns = timing->looked_ns - STAMP_LEAD_NS;
    if (news->is_complete) {
        timing->polled_ns = timing->now_ns;
        timing->believable_ns = max_ns(timing->believable_ns, timing->now_ns - LONGEST_ROUND_NS);
    }
    return sleep_ns > 0;
}

/*
 * TCP stamps a read with the arrival of its last segment in sequence. Say that a response's first
 * segment is lost and its second comes at 1 ms: nothing can be read until the first is sent again
 * at 200 ms, and yet the read is stamped 1 ms.
 *
 * Only the transport knows whether a socket has had such a gap, and asking costs a system call. So
 * we ask when a stamp is older than a moment at which we saw the socket empty, and for one read in
 * 256 besides. Once a thread has found one gap the network is known to lose, and it always asks.
 */
bool timing_believes_stamp(Timing *timing, int socket, int64_t stamp_ns)
{
    if (stamp_ns >= timing->believable_ns && !timing->saw_reordering && ++timing->unchecked_reads)
        return true;
    bool was_reordered = timing->transport->was_reordered(timing->transport, socket);
    timing->saw_reordering |= was_reordered;
    return !was_reordered;
}
