/* Sequence numbers, which wrap around, and small sets of them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Right for any two numbers that are less than 2^31 apart. */
static inline bool sequence_before(uint32_t a, uint32_t b)
{
    return (int32_t)(a - b) < 0;
}

static inline uint32_t sequence_min(uint32_t a, uint32_t b)
{
    return sequence_before(a, b) ? a : b;
}

static inline uint32_t sequence_max(uint32_t a, uint32_t b)
{
    return sequence_before(a, b) ? b : a;
}

static inline uint32_t min_u32(uint32_t a, uint32_t b)
{
    return a < b ? a : b;
}

static inline uint32_t max_u32(uint32_t a, uint32_t b)
{
    return a > b ? a : b;
}

typedef struct {
    uint32_t start, end; /* the end is left out */
} TcpRange;

enum { TCP_RANGES_MAX = 16 };

/* In rising order, with a gap between each two. A count of 0 is an empty set. */
typedef struct {
    uint32_t count;
    TcpRange items[TCP_RANGES_MAX];
} TcpRanges;

/* Gives false, and changes nothing, if the set would need one range too many. */
bool tcp_ranges_add(TcpRanges *set, TcpRange range);

/* Removes every number before `sequence`. */
void tcp_ranges_trim(TcpRanges *set, uint32_t sequence);

/* How many numbers of `range` are in the set. */
uint32_t tcp_ranges_overlap(const TcpRanges *set, TcpRange range);

/* The first stretch of `range` that is not in the set. It is empty if there is none. */
TcpRange tcp_ranges_first_gap(const TcpRanges *set, TcpRange range);
