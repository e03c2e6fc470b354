#include "report/journeys.h"

#include "base/memory.h"
#include "report/live/progress.h"

void journeys_describe(Buffer *out, const uint64_t ends[JOURNEY_END_COUNT])
{
    for (JourneyEnd end = 0; end < JOURNEY_END_COUNT; end++)
        if (ends[end] || end == JOURNEY_COMPLETED)
            buffer_printf(out, "%s%s %s", end ? ", " : "", units_count((double)ends[end]).text,
                          JOURNEY_END_KEYS[end]);
}

static void add_row(Table *table, const char *name, const JourneyTally *tally)
{
    static const double PERCENTS[] = {50, 95, 99, 100};
    uint64_t failed = tally->ends[JOURNEY_FAILED];
    table_cell(table, "%s", name);
    table_cell(table, "%s", units_count((double)tally->ends[JOURNEY_COMPLETED]).text);
    table_styled(table, failed ? STYLE_BAD : STYLE_DIM, "%s", units_count((double)failed).text);
    for (size_t i = 0; i < COUNT_OF(PERCENTS); i++)
        table_cell(table, "%s",
                   progress_time(histogram_percentile_us(&tally->completed, PERCENTS[i])).text);
}

Table journeys_table(const Journeys *journeys)
{
    Table table = {.align = "lrrrrrr"};
    table_headings(&table, "Journey|completed|failed|p50|p95|p99|max");
    for (unsigned i = 0; i < journeys->count; i++)
        add_row(&table, journeys->each[i].name, &journeys->each[i].tally);
    if (journeys->count > 1)
        add_row(&table, "all", &journeys->tally);
    return table;
}
