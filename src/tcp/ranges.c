#include "tcp/ranges.h"

#include <string.h>

/* Moves the ranges from index `from` on, so that they begin at index `to`. */
static void shift(TcpRanges *set, uint32_t from, uint32_t to)
{
    memmove(set->items + to, set->items + from, (set->count - from) * sizeof *set->items);
    set->count = set->count - from + to;
}

bool tcp_ranges_add(TcpRanges *set, TcpRange range)
{
    uint32_t first = 0;
    while (first < set->count && sequence_before(set->items[first].end, range.start))
        first++;
    uint32_t past = first;
    for (; past < set->count && !sequence_before(range.end, set->items[past].start); past++) {
        range.start = sequence_min(range.start, set->items[past].start);
        range.end = sequence_max(range.end, set->items[past].end);
    }
    if (past == first && set->count == TCP_RANGES_MAX)
        return false;
    shift(set, past, first + 1);
    set->items[first] = range;
    return true;
}

void tcp_ranges_trim(TcpRanges *set, uint32_t sequence)
{
    uint32_t first = 0;
    while (first < set->count && !sequence_before(sequence, set->items[first].end))
        first++;
    shift(set, first, 0);
    if (set->count)
        set->items[0].start = sequence_max(set->items[0].start, sequence);
}

uint32_t tcp_ranges_overlap(const TcpRanges *set, TcpRange range)
{
    uint32_t total = 0;
    for (uint32_t i = 0; i < set->count; i++) {
        uint32_t start = sequence_max(set->items[i].start, range.start);
        uint32_t end = sequence_min(set->items[i].end, range.end);
        if (sequence_before(start, end))
            total += end - start;
    }
    return total;
}

TcpRange tcp_ranges_first_gap(const TcpRanges *set, TcpRange range)
{
    for (uint32_t i = 0; i < set->count; i++) {
        if (sequence_before(range.start, set->items[i].start)) {
            range.end = sequence_min(range.end, set->items[i].start);
            break;
        }
        range.start = sequence_max(range.start, set->items[i].end);
    }
    range.start = sequence_min(range.start, range.end);
    return range;
}
