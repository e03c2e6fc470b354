#include "result/specimens.h"

static bool is_slow(const Specimens *specimens, const RequestFacts *facts)
{
    return (int64_t)facts->latency_us > specimens_slow_floor_us(specimens);
}

bool specimens_want_failure(const Specimens *specimens, const RequestFacts *facts)
{
    const Specimen *last = &specimens->failures[facts->cause][SPECIMENS_OF_A_CAUSE - 1];
    return facts->cause && (specimens->failure_counts[facts->cause] < SPECIMENS_OF_A_CAUSE ||
                            facts->due_ns < last->facts.due_ns);
}

bool specimens_want(const Specimens *specimens, const RequestFacts *facts)
{
    return is_slow(specimens, facts) || specimens_want_failure(specimens, facts);
}

void specimens_add_slow(Specimens *specimens, const Specimen *specimen)
{
    if (!is_slow(specimens, &specimen->facts))
        return;
    Specimen *list = specimens->slowest;
    specimens->slowest_count += specimens->slowest_count < SPECIMENS_SLOWEST;
    unsigned place = specimens->slowest_count - 1;
    for (; place && list[place - 1].facts.latency_us < specimen->facts.latency_us; place--)
        list[place] = list[place - 1];
    list[place] = *specimen;
}

void specimens_add_failure(Specimens *specimens, const Specimen *specimen)
{
    if (!specimens_want_failure(specimens, &specimen->facts))
        return;
    Specimen *list = specimens->failures[specimen->facts.cause];
    uint8_t *count = &specimens->failure_counts[specimen->facts.cause];
    if (*count < SPECIMENS_OF_A_CAUSE)
        ++*count;
    int place = *count - 1;
    for (; place && list[place - 1].facts.due_ns > specimen->facts.due_ns; place--)
        list[place] = list[place - 1];
    list[place] = *specimen;
}

void specimens_add_all(Specimens *sum, const Specimens *part,
                       void (*amend)(void *context, Specimen *), void *context)
{
    for (unsigned i = 0; i < part->slowest_count; i++) {
        Specimen specimen = part->slowest[i];
        amend(context, &specimen);
        specimens_add_slow(sum, &specimen);
    }
    const Specimen *failures[SPECIMENS_MOST_FAILURES];
    for (unsigned i = 0, count = specimens_list_failures(part, failures); i < count; i++) {
        Specimen specimen = *failures[i];
        amend(context, &specimen);
        specimens_add_failure(sum, &specimen);
    }
}

unsigned specimens_list_failures(const Specimens *specimens,
                                 const Specimen *listed[SPECIMENS_MOST_FAILURES])
{
    unsigned count = 0;
    for (Cause cause = CAUSE_NONE + 1; cause < CAUSE_COUNT; cause++) {
        for (unsigned i = 0; i < specimens->failure_counts[cause]; i++) {
            const Specimen *specimen = &specimens->failures[cause][i];
            unsigned place = count++;
            for (; place && listed[place - 1]->facts.due_ns > specimen->facts.due_ns; place--)
                listed[place] = listed[place - 1];
            listed[place] = specimen;
        }
    }
    return count;
}
