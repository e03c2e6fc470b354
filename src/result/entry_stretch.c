#include "result/entry_stretch.h"

#include <stdlib.h>

#include "base/memory.h"

EntryStretch *entry_stretches_new(unsigned count)
{
    return count ? memory_new(count, sizeof(EntryStretch)) : NULL;
}

void entry_stretches_add(EntryStretch *sums, const EntryStretch *parts, unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        for (Outcome outcome = 0; outcome < OUTCOME_COUNT; outcome++)
            sums[i].outcomes[outcome] += parts[i].outcomes[outcome];
        histogram_add(&sums[i].latency, &parts[i].latency);
    }
}

void entry_stretches_clear(EntryStretch *entries, unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        memset(entries[i].outcomes, 0, sizeof entries[i].outcomes);
        histogram_clear(&entries[i].latency);
    }
}

void entry_stretches_free(EntryStretch *entries, unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        histogram_free(&entries[i].latency);
    free(entries);
}
