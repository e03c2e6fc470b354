#include "load/silences.h"

#include "base/bounds.h"
#include "base/units.h"

enum {
    /* The shared time is written at most this often, so that threads seldom contend for it. */
    GRAIN_NS = NS_PER_MS,
    /* A request shows a stall if it spent at least this many times as long in it as out of it. */
    STALLED_FACTOR = 3,
};

void silences_close(Silences *silences, int64_t end_ns)
{
    int64_t from_ns = max_ns(0, silences->stalled_from_ns);
    int64_t length_ns = silences->to_ns - from_ns;
    if (length_ns >= STALL_LEAST_NS && from_ns < end_ns)
        stalls_record(&silences->stalls, from_ns, length_ns, end_ns);
    silences->stalled_from_ns = silences->to_ns;
}

void silences_note_answer(Silences *silences, int64_t sent_ns, int64_t arrival_ns, int64_t end_ns)
{
    int64_t last_ns = atomic_load_explicit(silences->last_answer_ns, memory_order_relaxed);
    if (arrival_ns - last_ns >= GRAIN_NS &&
        atomic_compare_exchange_strong(silences->last_answer_ns, &last_ns, arrival_ns) &&
        arrival_ns - last_ns >= STALL_LEAST_NS) {
        silences_close(silences, end_ns);
        silences->from_ns = last_ns;
        silences->to_ns = silences->stalled_from_ns = arrival_ns;
    }
    int64_t from_ns = max_ns(silences->from_ns, sent_ns);
    if (from_ns >= silences->stalled_from_ns)
        return;
    int64_t inside_ns = silences->to_ns - from_ns;
    if (inside_ns >= STALLED_FACTOR * (arrival_ns - sent_ns - inside_ns))
        silences->stalled_from_ns = from_ns;
}
