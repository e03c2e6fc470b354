#include "result/replay_facts.h"

#include "base/buffer.h"
#include "base/units.h"

uint64_t replay_facts_skipped(const ReplayFacts *facts)
{
    uint64_t total = 0;
    for (size_t i = 0; i < SKIP_REASON_COUNT; i++)
        total += facts->skipped[i];
    return total;
}

char *replay_facts_skipped_words(const ReplayFacts *facts)
{
    static const char *const WORDS[] = {
#define X(constant, key, words) words,
        SKIP_REASONS(X)
#undef X
    };
    Buffer text = {0};
    for (size_t i = 0; i < SKIP_REASON_COUNT; i++)
        if (facts->skipped[i])
            buffer_printf(&text, "%s%s %s", text.length ? ", " : "",
                          units_count((double)facts->skipped[i]).text, WORDS[i]);
    buffer_text(&text);
    return text.data;
}
