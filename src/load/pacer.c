#include "load/pacer.h"

#include <assert.h>

#include "base/units.h"

enum {
    /* Attempts under way at once, over all threads: half the smallest common listen queue. */
    MOST_UNDER_WAY = 64,
    MIN_BACKOFF_NS = 5 * NS_PER_MS,
    MAX_BACKOFF_NS = 50 * NS_PER_MS,
};

Pacer pacer_make(uint32_t threads)
{
    return (Pacer){.most_under_way = (uint32_t)max_u64(2, MOST_UNDER_WAY / threads)};
}

int64_t pacer_next_ns(const Pacer *pacer)
{
    if (pacer->under_way >= pacer->most_under_way)
        return NEVER_NS;
    if (pacer->credit)
        return LONG_AGO_NS;
    return pacer->under_way || !pacer->probes ? NEVER_NS : pacer->probe_ns;
}

void pacer_begin_attempt(Pacer *pacer, int64_t now_ns)
{
    assert(pacer_next_ns(pacer) <= now_ns);
    pacer->credit -= pacer->credit > 0;
    pacer->under_way++;
    pacer->probe_ns = now_ns + pacer->backoff_ns;
}

void pacer_end_attempt(Pacer *pacer)
{
    assert(pacer->under_way);
    pacer->under_way--;
}

static void earn_credit(Pacer *pacer, uint32_t attempts)
{
    pacer->credit = (uint32_t)min_u64(pacer->credit + attempts, pacer->most_under_way);
}

void pacer_note_outcome(Pacer *pacer, Cause cause, int64_t now_ns)
{
    pacer->last_failure = cause;
    if (!cause) {
        pacer->backoff_ns = 0;
        earn_credit(pacer, 2);
        return;
    }
    if (!pacer->failures++)
        pacer->first_failure = cause;
    /* At the start, one failure among successes must not keep the others from their turn. */
    if (pacer->probes)
        pacer->credit = 0;
    pacer->backoff_ns = min_ns(max_ns(2 * pacer->backoff_ns, MIN_BACKOFF_NS), MAX_BACKOFF_NS);
    pacer->probe_ns = now_ns + pacer->backoff_ns;
}

void pacer_note_demand(Pacer *pacer)
{
    if (!pacer->last_failure)
        earn_credit(pacer, 1);
}
