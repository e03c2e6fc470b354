/* Seeded, repeatable random numbers (SplitMix64). Not for keys. */
#pragma once

#include <stdint.h>

/* The next number of the stream whose state this is. Any state is a good seed. */
static inline uint64_t random_next(uint64_t *state)
{
    uint64_t z = *state += UINT64_C(0x9e3779b97f4a7c15);
    z = (z ^ (z >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
    z = (z ^ (z >> 27)) * UINT64_C(0x94d049bb133111eb);
    return z ^ (z >> 31);
}

/* Number `index` of a seed's stream, with no state to share. */
static inline uint64_t random_at(uint64_t seed, uint64_t index)
{
    uint64_t state = random_next(&seed) + index * UINT64_C(0x9e3779b97f4a7c15);
    return random_next(&state);
}

/* Maps random bits evenly onto 0 to bound - 1. */
static inline uint64_t random_below(uint64_t bits, uint64_t bound)
{
    return (uint64_t)(((unsigned __int128)bits * bound) >> 64);
}

/* Maps random bits evenly onto the numbers between 0 and 1, both left out. */
static inline double random_unit(uint64_t bits)
{
    return ((double)(bits >> 12) + 0.5) * 0x1p-52;
}
