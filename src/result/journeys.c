#include "result/journeys.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"

const char *const JOURNEY_END_KEYS[JOURNEY_END_COUNT] = {"completed", "failed", "unfinished"};

void journey_tally_record(JourneyTally *tally, JourneyEnd end, uint64_t time_us, uint64_t count)
{
    tally->ends[end] += count;
    if (end != JOURNEY_FAILED)
        histogram_record(end == JOURNEY_COMPLETED ? &tally->completed : &tally->unfinished, time_us,
                         count);
}

void journey_tally_add(JourneyTally *sum, const JourneyTally *part)
{
    for (JourneyEnd end = 0; end < JOURNEY_END_COUNT; end++)
        sum->ends[end] += part->ends[end];
    histogram_add(&sum->completed, &part->completed);
    histogram_add(&sum->unfinished, &part->unfinished);
}

uint64_t journey_tally_total(const JourneyTally *tally)
{
    return tally->ends[JOURNEY_COMPLETED] + tally->ends[JOURNEY_FAILED] +
           tally->ends[JOURNEY_UNFINISHED];
}

double journey_tally_error_rate(const JourneyTally *tally)
{
    uint64_t ended = tally->ends[JOURNEY_COMPLETED] + tally->ends[JOURNEY_FAILED];
    return ended ? (double)tally->ends[JOURNEY_FAILED] / (double)ended : NAN;
}

void journey_tally_free(JourneyTally *tally)
{
    histogram_free(&tally->completed);
    histogram_free(&tally->unfinished);
}

void journeys_init(Journeys *journeys, const char *const *names, unsigned count)
{
    journeys->count = count;
    journeys->each = count ? memory_new(count, sizeof(JourneyRow)) : NULL;
    for (unsigned i = 0; i < count; i++)
        journeys->each[i].name = span_copy(span_of(names[i]));
}

void journeys_add(Journeys *sum, const Journeys *part)
{
    if (sum->count < part->count)
        sum->each = memory_resize(sum->each, part->count, sizeof(JourneyRow));
    for (; sum->count < part->count; sum->count++)
        sum->each[sum->count] =
            (JourneyRow){.name = span_copy(span_of(part->each[sum->count].name))};
    sum->scheduled += part->scheduled;
    journey_tally_add(&sum->tally, &part->tally);
    for (unsigned i = 0; i < part->count; i++)
        journey_tally_add(&sum->each[i].tally, &part->each[i].tally);
}

void journeys_free(Journeys *journeys)
{
    for (unsigned i = 0; i < journeys->count; i++) {
        free(journeys->each[i].name);
        journey_tally_free(&journeys->each[i].tally);
    }
    free(journeys->each);
    journey_tally_free(&journeys->tally);
    *journeys = (Journeys){0};
}
