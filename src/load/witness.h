/* What one thread keeps of single requests, where the ledger keeps only sums. */
#pragma once

#include "load/log_queue.h"
#include "load/plan.h"

typedef struct {
    int64_t ok_floor_ns; /* an ok request that took no longer is of no interest */
    LogLane *log;        /* or NULL */
    Specimens specimens;
} Witness;

void witness_init(Witness *witness, const Plan *plan);

/* The one test that most requests cost. */
static inline bool witness_may_care(const Witness *witness, Ending ending, int64_t latency_ns)
{
    return latency_ns > witness->ok_floor_ns || ending.outcome != OUTCOME_OK;
}

/* Whether it is a failure that will be listed, so that its bytes are worth keeping. */
static inline bool witness_lists_failure(const Witness *witness, const RequestFacts *facts)
{
    return specimens_want_failure(&witness->specimens, facts);
}

/* Hears of a request of the window that has ended. `exchange` is for such a failure, or NULL. */
void witness_see(Witness *witness, const RequestFacts *facts, struct KeptExchange *exchange);

/* Whether a request that will never be sent is worth the work of telling it from its backlog. */
bool witness_wants_unsent(Witness *witness, const RequestFacts *facts);

/* Hears of a backlog whose oldest request it did not want. */
void witness_pass_over(Witness *witness, const RequestFacts *oldest, uint64_t count);

/* Adds its specimens to a result that has its start. */
void witness_report(const Witness *witness, Result *result);
