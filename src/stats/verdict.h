/* Whether a run can be believed, and what gave way if not. */
#pragma once

#include "stats/result.h"

/* The share of the rate, and of all requests, that must be ok in a valid run. */
#define VERDICT_VALID_SHARE 0.95

/* Sets the result's rates and replaces its verdict, from its counts and evidence. */
void verdict_judge(Result *result);

/* Adds a note, made printable. Those past VERDICT_MAX_NOTES are dropped. */
void verdict_note(Verdict *verdict, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Replaces the verdict's judgement and message, and keeps its notes. */
void verdict_set(Verdict *verdict, bool valid, Limit limit, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

void verdict_free(Verdict *verdict);
