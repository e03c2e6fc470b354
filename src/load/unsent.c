#include "load/unsent.h"

enum {
    /* Shed requests are no samples, so there is no need to wake for each. */
    SHED_STEP_NS = NS_PER_MS,
};

/* The shortest outage that ends a closed loop with no time limit. */
#define MIN_PATIENCE_NS (2 * NS_PER_S)

static RequestFacts facts_of(const Unsent *unsent, Drop drop)
{
    /* A closed loop's failed connect may have begun before the window did. */
    return (RequestFacts){.due_ns = max_ns(0, drop.due_ns - unsent->window_start_ns),
                          .latency_us = ledger_to_us(drop.age_ns),
                          .outcome = drop.ending.outcome,
                          .cause = drop.ending.cause};
}

/* Takes up to `limit` of those due before a time, and records them as `drop` describes. */
static uint64_t drop_some(Unsent *unsent, int64_t before_ns, uint64_t limit, Drop drop,
                          uint64_t by_entry[SOURCE_MAX_ENTRIES])
{
    Arrivals *arrivals = unsent->arrivals;
    memset(by_entry, 0, SOURCE_MAX_ENTRIES * sizeof *by_entry);
    drop.count = arrivals->kind->skip(arrivals, before_ns, limit, by_entry);
    if (!drop.count)
        return 0;
    if (unsent->ledger->entry_count && !arrivals->shares_out)
        feed_share_unsent(unsent->pool->wire->feed, drop.count, by_entry);
    drop.by_entry = by_entry;
    drop.due_ns -= unsent->window_start_ns;
    ledger_drop(unsent->ledger, &drop);
    return drop.count;
}

/*
 * A request that the witness wants is dropped by itself, so that its time and its entry are known.
 * False if it is not wanted, or not there. The oldest go first, so then no later one is wanted.
 */
static bool drop_one_for_witness(Unsent *unsent, int64_t before_ns, Drop drop)
{
    Witness *witness = &unsent->ledger->witness;
    RequestFacts facts = facts_of(unsent, drop);
    uint64_t by_entry[SOURCE_MAX_ENTRIES];
    if (!witness_wants_unsent(witness, &facts) || !drop_some(unsent, before_ns, 1, drop, by_entry))
        return false;
    while (facts.entry + 1U < unsent->ledger->entry_count && !by_entry[facts.entry])
        facts.entry++;
    witness_see(witness, &facts, NULL);
    return true;
}

static void drop_together(Unsent *unsent, int64_t before_ns, uint64_t limit, Drop drop)
{
    uint64_t by_entry[SOURCE_MAX_ENTRIES];
    RequestFacts facts = facts_of(unsent, drop);
    witness_pass_over(&unsent->ledger->witness, &facts,
                      drop_some(unsent, before_ns, limit, drop, by_entry));
}

static void forget_warmup(Unsent *unsent, int64_t before_ns)
{
    Arrivals *arrivals = unsent->arrivals;
    if (arrivals->waiting_ns < min_ns(before_ns, unsent->window_start_ns))
        arrivals->kind->skip(arrivals, min_ns(before_ns, unsent->window_start_ns), UINT64_MAX,
                             NULL);
}

static Drop drop_of(const Unsent *unsent, Ending ending, int64_t due_ns, int64_t age_ns,
                    int64_t now_ns)
{
    const PoolMember *member = pool_next(unsent->pool);
    /* With no connection free, they are as much our fault as the last one sent. */
    int64_t lag_ns = member ? wait_split_lag_ns(&member->connection.turn, member->free_since_ns,
                                                age_ns, unsent->dropped_ns, now_ns)
                            : unsent->last_lag_ns;
    return (Drop){.ending = ending, .due_ns = due_ns, .age_ns = age_ns, .lag_ns = lag_ns};
}

static void drop_due_before(Unsent *unsent, int64_t before_ns, Ending ending, int64_t now_ns)
{
    Arrivals *arrivals = unsent->arrivals;
    if (arrivals->waiting_ns >= before_ns)
        return;
    forget_warmup(unsent, before_ns);
    unsent->dropped_ns = now_ns;

    while (arrivals->waiting_ns < before_ns &&
           drop_one_for_witness(unsent, before_ns,
                                drop_of(unsent, ending, arrivals->waiting_ns,
                                        now_ns - arrivals->waiting_ns, now_ns)))
        continue;
    /* A backlog may hold billions, so it goes a histogram bucket at a time. */
    while (arrivals->waiting_ns < before_ns) {
        int64_t due_ns = arrivals->waiting_ns, age_ns = now_ns - due_ns;
        uint64_t low_us = histogram_bucket_low_us(histogram_bucket(ledger_to_us(age_ns)));
        int64_t until_ns =
            min_ns(before_ns, now_ns - (int64_t)low_us * NS_PER_US + NS_PER_US / 2 + 1);
        if (ending.outcome == OUTCOME_SHED) { /* these are in no bucket */
            until_ns = before_ns;
            age_ns -= (before_ns - due_ns) / 2;
        }
        int64_t stage_end_ns =
            ledger_stage_end_ns(unsent->ledger, due_ns - unsent->window_start_ns);
        if (stage_end_ns < until_ns - unsent->window_start_ns)
            until_ns = unsent->window_start_ns + stage_end_ns;
        drop_together(unsent, until_ns, UINT64_MAX,
                      drop_of(unsent, ending, due_ns, age_ns, now_ns));
    }
}

void unsent_shed(Unsent *unsent, int64_t now_ns)
{
    /* The warm-up's backlog ends as the window's does, or it would take the window's turn. */
    if (now_ns >= unsent->window_start_ns + UNSENT_GRACE_NS)
        forget_warmup(unsent, unsent->window_start_ns);
    if (unsent->plan->deadline_ns)
        drop_due_before(unsent, now_ns - unsent->plan->deadline_ns, ENDING_SHED, now_ns);
}

/* In closed loop a request falls due only by being tried, so a failed connect stands for one. */
static void count_failed_probes(Unsent *unsent, int64_t now_ns)
{
    const Plan *plan = unsent->plan;
    Pool *pool = unsent->pool;
    /* With no time limit, one request for each probe could take days. */
    int64_t outage_ns = now_ns - pool->outage_since_ns;
    bool gives_up = !plan->duration_ns && outage_ns > max_ns(plan->timeout_ns, MIN_PATIENCE_NS);
    int64_t age_ns = gives_up ? outage_ns : pool->failed_probe_ns;
    if (!gives_up && !pool->failed_probes)
        return;
    forget_warmup(unsent, now_ns);
    Drop drop = {.ending = ending_failed(pool->pacer.last_failure, ERROR_CONNECT),
                 .due_ns = now_ns - age_ns,
                 .age_ns = age_ns};
    uint64_t left = gives_up ? UINT64_MAX : pool->failed_probes;
    while (left && drop_one_for_witness(unsent, now_ns, drop))
        left--;
    if (left)
        drop_together(unsent, now_ns, left, drop);
}

int64_t unsent_review(Unsent *unsent, int64_t now_ns)
{
    Pool *pool = unsent->pool;
    Cause outage = pool_outage(pool);
    bool is_closed = unsent->plan->closed;
    if (outage && is_closed)
        count_failed_probes(unsent, now_ns);
    pool->failed_probes = 0;
    if (pool->free_count || is_closed)
        return NEVER_NS;
    if (outage)
        drop_due_before(unsent, now_ns + 1, ending_failed(outage, ERROR_CONNECT), now_ns);
    unsent_shed(unsent, now_ns);
    int64_t waiting_ns = unsent->arrivals->waiting_ns;
    if (outage || waiting_ns == NEVER_NS)
        return waiting_ns;
    return unsent->plan->deadline_ns ? waiting_ns + unsent->plan->deadline_ns + SHED_STEP_NS
                                     : NEVER_NS;
}

void unsent_abandon(Unsent *unsent, int64_t before_ns, int64_t now_ns)
{
    unsent_shed(unsent, now_ns);
    drop_due_before(unsent, before_ns, (Ending){.outcome = OUTCOME_UNSENT}, now_ns);
}
