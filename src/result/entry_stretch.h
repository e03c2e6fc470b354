/* The little that is kept of each entry in an interval: a whole tally would be 9 KB to add up. */
#pragma once

#include "result/tally.h"

/* All zeros is empty. */
typedef struct {
    uint64_t outcomes[OUTCOME_COUNT];
    Histogram latency;
} EntryStretch;

/* Each takes an array of `count`. */
EntryStretch *entry_stretches_new(unsigned count);
void entry_stretches_add(EntryStretch *sums, const EntryStretch *parts, unsigned count);
void entry_stretches_clear(EntryStretch *entries, unsigned count);
void entry_stretches_free(EntryStretch *entries, unsigned count);
