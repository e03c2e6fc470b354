/* One part of a load that changes with time. A run's stages follow each other on one timeline. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { STAGES_MAX = 64 };

typedef struct {
    int64_t duration_ns;
    double rate_start, rate_end; /* a second; equal unless it ramps; either may be 0 */
} Stage;

/* All zeros is a run without stages. */
typedef struct {
    Stage items[STAGES_MAX];
    unsigned count;
} Stages;

int64_t stages_duration_ns(const Stage *stages, unsigned count);

/* The highest rate of any of them. */
double stages_top_rate(const Stage *stages, unsigned count);

/* The first of the stages in a row, up to the one in this place, that have its top rate. */
unsigned stages_plateau_start(const Stage *stages, unsigned place);

/* Whether the load rose to this stage, or began with it, and the next has a lower top rate. */
bool stages_is_spike(const Stage *stages, unsigned count, unsigned place);
