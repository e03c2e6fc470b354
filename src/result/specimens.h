/* Single requests that a result names: the slowest, and the first failures of each cause. */
#pragma once

#include "base/trace_id.h"
#include "result/tally.h"

enum { SPECIMENS_SLOWEST = 10, SPECIMENS_OF_A_CAUSE = 5 };
enum { SPECIMENS_MOST_FAILURES = SPECIMENS_OF_A_CAUSE * (CAUSE_COUNT - 1) };

/* What is known of one request. It holds none of its bytes, and so no secret. */
typedef struct {
    int64_t due_ns;      /* from the window's start */
    uint64_t latency_us; /* without a response, how long it had waited when it was given up */
    uint64_t service_us; /* if `was_sent`: the part of that from its send */
    TraceId trace;       /* with --trace, if `was_sent` */
    uint16_t status;     /* 0 if none came */
    uint16_t entry;      /* its place among the result's entries, if there are any */
    uint8_t outcome;     /* an Outcome */
    uint8_t cause;       /* a Cause; none if it was ok or unsent */
    uint8_t grpc_status; /* 1 more than its code, or 0 for none */
    bool was_sent;
} RequestFacts;

typedef struct {
    RequestFacts facts;
    int64_t due_unix_ns; /* by the clock of the shard that sent it */

    /* With --save-failures, until source_finish: a failure's bytes, if it was made. Else NULL. */
    struct KeptExchange *exchange;
} Specimen;

/* All zeros is empty. */
typedef struct {
    Specimen slowest[SPECIMENS_SLOWEST]; /* the slowest first, whatever their outcomes */
    unsigned slowest_count;
    Specimen failures[CAUSE_COUNT][SPECIMENS_OF_A_CAUSE]; /* of each cause, by their due times */
    uint8_t failure_counts[CAUSE_COUNT];
} Specimens;

/* The latency that a request must exceed to be among the slowest. -1 while there is room. */
static inline int64_t specimens_slow_floor_us(const Specimens *specimens)
{
    return specimens->slowest_count < SPECIMENS_SLOWEST
               ? -1
               : (int64_t)specimens->slowest[SPECIMENS_SLOWEST - 1].facts.latency_us;
}

/* Whether a request would enter either list, and whether it would enter the failures. */
bool specimens_want(const Specimens *specimens, const RequestFacts *facts);
bool specimens_want_failure(const Specimens *specimens, const RequestFacts *facts);

/* Each enters it if it belongs there, and the last of a full list then drops out. */
void specimens_add_slow(Specimens *specimens, const Specimen *specimen);
void specimens_add_failure(Specimens *specimens, const Specimen *specimen);

/* Adds those of a thread or a shard. `amend` is called on a copy of each, to fit it to the sum. */
void specimens_add_all(Specimens *sum, const Specimens *part,
                       void (*amend)(void *context, Specimen *), void *context);

/* Lists the failures of all causes by their due times, and gives how many there are. */
unsigned specimens_list_failures(const Specimens *specimens,
                                 const Specimen *listed[SPECIMENS_MOST_FAILURES]);

/* What became of the lines of --log. */
typedef struct {
    bool asked;
    uint64_t lines, dropped; /* those that were written, and the rest */
} LogCounts;
