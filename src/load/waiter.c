#include "load/waiter.h"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/bounds.h"
#include "net/clock.h"

enum {
    MIN_MARGIN_NS = 20000,
    MAX_MARGIN_NS = 70000, /* at 1,000 requests a second, spinning stays under 7% of a core */
    /* Steps up and down in this ratio settle where one wake-up in twenty is late. */
    STEP_UP_NS = 1900,
    STEP_DOWN_NS = 100,

    SHORTEST_SLICE_NS = 100000,

    QUEUED_FACTOR = 4, /* of the least service time */
    NAPS_PER_SERVICE = 32,
    MIN_NAP_NS = 10000, /* a shorter one saves no wake-up */
    MAX_NAP_NS = 200000,
};

/* The kernel's struct sched_attr, which libc declares only from glibc 2.41. */
typedef struct {
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t runtime_ns, deadline_ns, period_ns;
} Scheduling;

void waiter_prepare_thread(bool keeps_schedule)
{
    prctl(PR_SET_TIMERSLACK, 1);
    /* From Linux 6.12 a shorter slice goes first on waking, for the same share. Before, it is
     * ignored. */
    Scheduling scheduling = {0};
    if (keeps_schedule && syscall(SYS_sched_getattr, 0, &scheduling, sizeof scheduling, 0) == 0 &&
        scheduling.policy == SCHED_OTHER) {
        scheduling.runtime_ns = SHORTEST_SLICE_NS;
        syscall(SYS_sched_setattr, 0, &scheduling, 0);
    }
}

static int64_t margin_ns(const Waiter *waiter)
{
    return waiter->margin_ns ? waiter->margin_ns : MAX_MARGIN_NS;
}

int64_t waiter_sleep_ns(const Waiter *waiter, int64_t until_due_ns, int64_t until_other_ns)
{
    return max_ns(
        0, min_ns(until_due_ns - (waiter->may_spin ? margin_ns(waiter) : 0), until_other_ns));
}

void waiter_learn(Waiter *waiter, int64_t late_ns)
{
    int64_t next_ns =
        margin_ns(waiter) + (late_ns > margin_ns(waiter) ? STEP_UP_NS : -STEP_DOWN_NS);
    waiter->margin_ns = max_ns(MIN_MARGIN_NS, min_ns(next_ns, MAX_MARGIN_NS));
}

void waiter_nap(const Waiter *waiter, int64_t latest_service_ns, int64_t least_service_ns,
                int64_t limit_ns)
{
    int64_t nap_ns = min_ns(latest_service_ns / NAPS_PER_SERVICE, min_ns(limit_ns, MAX_NAP_NS));
    struct timespec nap = clock_to_timespec(nap_ns);
    if (waiter->may_nap && nap_ns >= MIN_NAP_NS && least_service_ns &&
        latest_service_ns > QUEUED_FACTOR * least_service_ns)
        nanosleep(&nap, NULL);
}
