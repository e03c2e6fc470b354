#include "result/replay_facts.h"

#include <stdlib.h>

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

void replay_facts_describe(Buffer *out, const ReplayFacts *facts)
{
    buffer_printf(out, "%s of %s %s", units_count((double)facts->requests).text,
                  units_count((double)facts->lines).text,
                  strcmp(facts->format, "har") == 0 ? "entries" : "lines");
    if (*facts->host)
        buffer_printf(out, " (for %s)", facts->host);
    if (facts->speed != 1)
        buffer_printf(out, " at %g times their speed", facts->speed);
    buffer_printf(out, ", peaking at %s req/s.", units_count(facts->peak_rate).text);
    char *skipped = replay_facts_skipped_words(facts);
    if (*skipped)
        buffer_printf(out, " Skipped: %s.", skipped);
    free(skipped);
    if (facts->stripped)
        buffer_printf(out, " A credential was left out of the URL of %s.",
                      units_count((double)facts->stripped).text);
}
