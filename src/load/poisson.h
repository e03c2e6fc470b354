/*
 * A Poisson process of unit rate that can be read anywhere, so that threads and shards share one.
 *
 * Given the times of arrivals a and b, the one midway between them in number lies at a
 * Beta-distributed fraction of the way. Halving down from a fixed span reaches any arrival in 48
 * seeded steps.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { POISSON_LEVELS = 48 };

/* Remembers the last descent, so that a nearby arrival takes few steps. Set `seed`, zero the rest.
 */
typedef struct {
    uint64_t seed;
    bool has_path;
    uint64_t index;
    struct {
        double low, high;
    } spans[POISSON_LEVELS + 1];
} Poisson;

/* When arrival `index` (below 2^48) comes. Arrival 0 is at 0, and the mean gap is 1. */
double poisson_position(Poisson *poisson, uint64_t index);
