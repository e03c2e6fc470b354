#include "report/stages.h"

#include <math.h>

#include "base/memory.h"
#include "report/live/progress.h"

static void add_verdict(Table *table, const Result *stage, const GateReport *gates)
{
    static const char *const WORDS[VERDICT_STATUS_COUNT] = {"held", "errors", "overloaded",
                                                            "failing", "unmeasured"};
    const Verdict *verdict = &stage->verdict;
    const GateCheck *failure = gates ? gate_report_failure(gates) : NULL;
    Style style = failure || !verdict->valid        ? STYLE_BAD
                  : verdict->status == VERDICT_HELD ? STYLE_GOOD
                                                    : STYLE_WARN;
    table_styled(table, style, "%s%s", WORDS[verdict->status], failure ? ", FAIL" : "");
}

static void add_row(Table *table, const Result *stage, const GateReport *gates)
{
    const LoadShape *shape = &stage->shape;
    double error_share = counts_error_rate(&stage->tally.counts);
    table_cell(table, "%s", stage->stage.name);
    table_cell(table, "%s", progress_clock((double)stage->duration_ns / NS_PER_S).text);
    if (shape->rate_start == shape->rate_end)
        table_cell(table, "%s", units_count(shape->rate_start).text);
    else
        table_cell(table, "%s:%s", units_count(shape->rate_start).text,
                   units_count(shape->rate_end).text);
    table_cell(table, "%s", isnan(stage->rate_ratio) ? "-" : units_share(stage->rate_ratio).text);
    table_styled(table, error_share > 0 ? STYLE_BAD : STYLE_DIM, "%s",
                 isnan(error_share) ? "-" : units_share(error_share).text);
    table_cell(table, "%s", tally_latency_figure(&stage->tally, 50).text);
    table_cell(table, "%s", tally_latency_figure(&stage->tally, 99).text);
    add_verdict(table, stage, gates);
}

Table stages_table(const Result *run, const GateReport *gates)
{
    Table table = {.align = "lrrrrrrl"};
    table_headings(&table, "Stage|time");
    table_cell(&table, "%s", shape_rate_unit(&run->shape));
    static const char *const HEADINGS[] = {"achieved", "not ok", "p50", "p99", "verdict"};
    for (size_t i = 0; i < COUNT_OF(HEADINGS); i++)
        table_cell(&table, "%s", HEADINGS[i]);
    for (unsigned i = 0; i < run->stage_count; i++)
        add_row(&table, run->stages[i], gate_report_of_stage(gates, i));
    return table;
}
