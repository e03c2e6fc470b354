/* What the files of the verdict share: verdict.c judges, verdict_blame.c names the limit,
 * verdict_notes.c adds notes. */
#pragma once

#include <math.h>

#include "analysis/verdict.h"
#include "base/units.h"

/* A thread that worked for this share of the window had nothing more to give. */
#define BUSY_SHARE 0.9

typedef struct {
    char text[640];
} Phrase;

/* The cause in words, with its detail. */
Phrase verdict_cause_phrase(const Result *result, Cause cause);
const char *verdict_generator_advice(const Result *result);

/* Each sets the verdict of a run that is not valid: one that scheduled nothing, and any other. */
void verdict_blame_nothing_sent(Result *result);
void verdict_blame(Result *result);

void verdict_add_notes(Result *result);

static inline double divide(double part, double whole)
{
    return whole > 0 ? part / whole : NAN;
}

static inline double outcomes(const Result *result, Outcome outcome)
{
    return (double)result->tally.counts.outcomes[outcome];
}

static inline double responses(const Result *result)
{
    return (double)counts_responses(&result->tally.counts);
}

static inline double ok_share(const Result *result)
{
    return divide(outcomes(result, OUTCOME_OK), (double)result->scheduled);
}

static inline double never_sent(const Result *result)
{
    return outcomes(result, OUTCOME_SHED) + outcomes(result, OUTCOME_UNSENT);
}

static inline double errors_of(const Result *result)
{
    return outcomes(result, OUTCOME_BAD_RESPONSE) + outcomes(result, OUTCOME_FAILED);
}

/* The requests that a connection could really hold. */
static inline double usable_depth(const Result *result)
{
    return fmax(1, result->shape.depth - result->evidence.depth_withheld);
}
