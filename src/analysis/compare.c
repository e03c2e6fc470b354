/* Which figures a comparison shows, and what it must say about them. */
#include "analysis/compare.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "result/settings.h"

#define PERCENTILE(percent)                                                                        \
    {                                                                                              \
        MEASURE_LATENCY, {STATISTIC_PERCENTILE, percent}, NULL                                     \
    }

static const Measure RUN_MEASURES[] = {
    {.kind = MEASURE_RATE},
    PERCENTILE(50),
    PERCENTILE(90),
    PERCENTILE(99),
    PERCENTILE(99.9),
    {MEASURE_LATENCY, {STATISTIC_MEAN, 100}, NULL},
    {.kind = MEASURE_ERROR_RATE},
    {.kind = MEASURE_SERVER_CPU},
    {.kind = MEASURE_SERVER_MEMORY},
};
static const Measure ENTRY_MEASURES[] = {
    PERCENTILE(50), PERCENTILE(99), {.kind = MEASURE_ERROR_RATE}};

static bool is_same_measure(const Measure *a, const Measure *b)
{
    return a->kind == b->kind && a->statistic.kind == b->statistic.kind &&
           a->statistic.percent == b->statistic.percent &&
           (a->entry && b->entry ? strcmp(a->entry, b->entry) == 0 : a->entry == b->entry);
}

/* Shows it, once, if either side has it. */
static Change include(Comparison *comparison, const Measure *measure)
{
    for (size_t i = 0; i < comparison->change_count; i++)
        if (is_same_measure(&comparison->changes[i].measure, measure))
            return comparison->changes[i];
    Change change = compare_measure(measure, comparison->before, comparison->after);
    if (isnan(change.before) && isnan(change.after))
        return change;
    comparison->changes =
        memory_resize(comparison->changes, comparison->change_count + 1, sizeof change);
    return comparison->changes[comparison->change_count++] = change;
}

static void include_entries(Comparison *comparison, const Result *result)
{
    for (unsigned entry = 0; entry < result->entry_count; entry++) {
        for (size_t i = 0; i < COUNT_OF(ENTRY_MEASURES); i++) {
            Measure measure = ENTRY_MEASURES[i];
            measure.entry = result->entries[entry].name;
            include(comparison, &measure);
        }
    }
}

static void add_difference(json_t *differences, const char *key, const char *a, const char *b)
{
    if (a && b && strcmp(a, b) != 0)
        json_array_append_new(differences, json_sprintf("%s: %s against %s", key, a, b));
}

static json_t *differences_of(const Result *a, const Result *b)
{
    json_t *differences = settings_differences(a->config, b->config, SETTINGS_SETUP);
    add_difference(differences, "url", a->url, b->url);
    add_difference(differences, "tactus", a->version, b->version);
    add_difference(differences, "generator host", a->generator.host, b->generator.host);
    return differences;
}

static size_t count_invalid(Side side)
{
    size_t invalid = 0;
    for (size_t i = 0; i < side.count; i++)
        invalid += !side.runs[i]->verdict.valid;
    return invalid;
}

static void note_side(json_t *notes, Side side, const char *name)
{
    bool has_differed = false, was_invalid = false, was_interrupted = false;
    for (size_t i = 0; i < side.count; i++) {
        const Result *run = side.runs[i];
        json_t *differences = differences_of(side.runs[0], run);
        const char *first = json_string_value(json_array_get(differences, 0));
        if (first && !has_differed)
            json_array_append_new(
                notes, json_sprintf("The runs of %s differ among themselves (%s).", name, first));
        if (!run->verdict.valid && !was_invalid)
            json_array_append_new(notes, json_sprintf("%zu of %zu runs of %s were not valid. %s",
                                                      count_invalid(side), side.count, name,
                                                      run->verdict.message));
        if (run->interrupted && !was_interrupted)
            json_array_append_new(notes, json_sprintf("A run of %s was interrupted.", name));
        has_differed |= first != NULL;
        was_invalid |= !run->verdict.valid;
        was_interrupted |= run->interrupted;
        json_decref(differences);
    }
}

static void note_basis(json_t *notes, Side before, Side after)
{
    const char *note = NULL;
    if (before.count == 1 && after.count == 1)
        note = "With one run a side, the intervals come from the variation inside each run: its "
               "windows and its count of requests. They cannot show how much a server differs from "
               "one start or one minute to the next, which is often more. Give three or more runs "
               "a side.";
    else if (before.count == 1 || after.count == 1)
        note = "One side has a single run, which is taken to vary as the other side's runs do.";
    else if (before.count == 2 || after.count == 2)
        note = "Two runs say little about their spread, so the intervals are wide. Give three or "
               "more a side.";
    if (note)
        json_array_append_new(notes, json_string(note));
}

/* A server that fails quickly would pass every limit on latency. */
static GateCheck check_validity(Side after)
{
    size_t invalid = count_invalid(after);
    return (GateCheck){
        span_copy(SPAN("valid")), !invalid, NAN, NAN,
        memory_printf("%zu of %zu runs of B are valid", after.count - invalid, after.count)};
}

Comparison compare_sides(Side before, Side after, const RegressionLimit *limits, size_t count)
{
    Comparison comparison = {before, after, .notes = json_array(),
                             .differences = differences_of(before.runs[0], after.runs[0])};
    for (size_t i = 0; i < COUNT_OF(RUN_MEASURES); i++)
        include(&comparison, &RUN_MEASURES[i]);
    include_entries(&comparison, before.runs[0]);
    include_entries(&comparison, after.runs[0]);
    note_basis(comparison.notes, before, after);
    note_side(comparison.notes, before, "A");
    note_side(comparison.notes, after, "B");
    if (!count)
        return comparison;
    comparison.gates = (GateReport){memory_new(count + 1, sizeof(GateCheck)), (unsigned)count + 1};
    for (size_t i = 0; i < count; i++) {
        Change change = include(&comparison, &limits[i].measure);
        comparison.gates.checks[i] = regression_limit_check(&limits[i], &change);
    }
    comparison.gates.checks[count] = check_validity(after);
    return comparison;
}

void comparison_free(Comparison *comparison)
{
    free(comparison->changes);
    json_decref(comparison->differences);
    json_decref(comparison->notes);
    gate_report_free(&comparison->gates);
}
