/* The lesser and the greater of two times, or of two counts. */
#pragma once

#include <stdint.h>

#define NEVER_NS INT64_MAX

/* Before any time of a run, and safe to subtract from one. */
#define LONG_AGO_NS (INT64_MIN / 4)

static inline int64_t min_ns(int64_t a_ns, int64_t b_ns)
{
    return a_ns < b_ns ? a_ns : b_ns;
}

static inline int64_t max_ns(int64_t a_ns, int64_t b_ns)
{
    return a_ns > b_ns ? a_ns : b_ns;
}

static inline uint64_t min_u64(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t max_u64(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}
