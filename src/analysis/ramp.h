/* Where, on a ramp, the answers stopped keeping up with the requests. */
#pragma once

#include "result/result.h"

typedef enum {
    RAMP_NONE,    /* the run was not a ramp */
    RAMP_UNCLEAR, /* too few intervals or requests, or a shortfall too brief to judge */
    RAMP_KEPT_UP,
    RAMP_FELL_BEHIND,
    RAMP_NEVER_KEPT_UP,
    RAMP_OUTCOME_COUNT
} RampOutcome;
extern const char *const RAMP_OUTCOME_KEYS[RAMP_OUTCOME_COUNT];

typedef struct {
    RampOutcome outcome;
    double knee_rate;  /* with RAMP_FELL_BEHIND, the rate above which it was behind; else NAN */
    double knee_s;     /* when that was, from the window's start; else NAN */
    Limit limit;       /* what gave way, which need not be the server */
    char message[256]; /* a sentence or two; empty with RAMP_NONE */
} Ramp;

/* Whether the run was a ramp that did its job: it found where the server stops keeping up. */
bool ramp_found_limit(const Result *result);

/* From the timeline, so a saved result gives the same answer as the run did. */
Ramp ramp_analyse(const Result *result);
