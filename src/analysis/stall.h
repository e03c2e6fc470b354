/* Which of a run's silences were stalls: too long for its own latency and rate to explain. */
#pragma once

#include "result/result.h"

typedef struct {
    double total_us;  /* 0 if there was none */
    double inside_us; /* the part inside the window */
} Stalled;

Stalled stall_measure(const Result *result);
