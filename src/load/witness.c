#include "load/witness.h"

#include "base/bounds.h"
#include "request/kept.h"

static void set_floor(Witness *witness)
{
    witness->ok_floor_ns = min_ns(specimens_slow_floor_us(&witness->specimens) * NS_PER_US,
                                  witness->log ? log_lane_ok_floor_ns(witness->log) : INT64_MAX);
}

void witness_init(Witness *witness, const Plan *plan)
{
    witness->log = plan->log ? log_queue_add_lane(plan->log) : NULL;
    set_floor(witness);
}

void witness_see(Witness *witness, const RequestFacts *facts, KeptExchange *exchange)
{
    Specimens *specimens = &witness->specimens;
    if (witness->log)
        log_lane_add(witness->log, facts);
    if (!specimens_want(specimens, facts))
        return;
    specimens_add_slow(specimens, &(Specimen){.facts = *facts});
    set_floor(witness);
    if (!witness_lists_failure(witness, facts))
        return;
    /* A full list drops its last to make room. */
    kept_free(specimens->failures[facts->cause][SPECIMENS_OF_A_CAUSE - 1].exchange);
    specimens_add_failure(specimens, &(Specimen){.facts = *facts, .exchange = exchange});
}

bool witness_wants_unsent(Witness *witness, const RequestFacts *facts)
{
    return (witness->log && log_lane_takes_unsent(witness->log, facts)) ||
           specimens_want(&witness->specimens, facts);
}

void witness_pass_over(Witness *witness, const RequestFacts *oldest, uint64_t count)
{
    if (witness->log)
        log_lane_pass_over(witness->log, oldest, count);
}

static void add_clock_time(void *result, Specimen *specimen)
{
    specimen->due_unix_ns = ((const Result *)result)->start_unix_ns + specimen->facts.due_ns;
}

void witness_report(const Witness *witness, Result *result)
{
    specimens_add_all(&result->specimens, &witness->specimens, add_clock_time, result);
}
