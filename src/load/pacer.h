/*
 * When one thread may begin to connect, so that it floods neither a listen queue nor a server that
 * is down. Each success earns two more attempts. After a failure, one attempt at a time probes, at
 * growing intervals, until one succeeds.
 */
#pragma once

#include <stdbool.h>

#include "base/bounds.h"
#include "net/cause.h"

typedef struct {
    uint32_t most_under_way, under_way;
    uint32_t credit; /* attempts that may begin without waiting */
    bool probes;     /* false while a pool is first made, when nothing is tried twice */
    int64_t backoff_ns, probe_ns;
    Cause last_failure; /* CAUSE_NONE once an attempt succeeds */
    Cause first_failure;
    uint64_t failures;
} Pacer;

Pacer pacer_make(uint32_t threads);

/* When the next attempt may begin, or NEVER_NS if that depends on one under way. */
int64_t pacer_next_ns(const Pacer *pacer);

void pacer_begin_attempt(Pacer *pacer, int64_t now_ns);

/* An attempt that pacer_begin_attempt counted is over, or has been handed on. */
void pacer_end_attempt(Pacer *pacer);

/* How any attempt ended, paced or not. */
void pacer_note_outcome(Pacer *pacer, Cause cause, int64_t now_ns);

/* One more connection wants to connect, which it may at once unless the server is down. */
void pacer_note_demand(Pacer *pacer);
