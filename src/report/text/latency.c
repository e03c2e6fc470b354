/* The text report's tables of latency. */
#include <math.h>

#include "base/memory.h"
#include "base/units.h"
#include "report/stream_facts.h"
#include "report/table.h"
#include "report/text/parts.h"

enum {
    CELL_WIDTH = 9,
    FIRST_CELL_END = TEXT_VALUE_COLUMN + 10, /* leaves room for the label "first event" */
    SLOWER_END = FIRST_CELL_END + 14,
    BAR_WIDTH = 38
};

static const struct {
    const char *label;
    double percent;
    bool stressed;
} COLUMNS[] = {
    {"p50", 50, true},      {"p90", 90, false},       {"p95", 95, false},  {"p99", 99, true},
    {"p99.9", 99.9, false}, {"p99.99", 99.99, false}, {"max", 100, false},
};

static Figure percentile(const Tally *tally, Metric metric, double percent)
{
    return tally_time_figure(tally, metric,
                             histogram_percentile_us(&tally->metrics[metric], percent));
}

static bool is_worth_a_row(const Result *result, Metric metric)
{
    const Tally *tally = &result->tally;
    if (METRIC_ROWS[metric].group)
        return stream_metric_is_shown(tally, metric);
    /* In a closed loop without users nothing is due before it can be sent, so all is service. */
    return tally->metrics[metric].total &&
           !(METRIC_ROWS[metric].is_part && result->shape.closed && !result->shape.users) &&
           !(metric == METRIC_OK_LATENCY && tally->ok_latency.total == tally->latency.total);
}

/* Where each column ends. One is wider where a figure reads "over 300 ms". */
static void place_columns(const Result *result, size_t *ends)
{
    for (size_t i = 0, end = FIRST_CELL_END - CELL_WIDTH; i < COUNT_OF(COLUMNS); i++) {
        size_t width = strlen(percentile(&result->tally, METRIC_LATENCY, COLUMNS[i].percent).text);
        ends[i] = end += width < CELL_WIDTH - 1 ? CELL_WIDTH : width + 2;
    }
}

static void latency_row(Sheet *sheet, const Result *result, Metric metric, const size_t *ends)
{
    bool is_minor =
        metric != METRIC_LATENCY && metric != METRIC_OK_LATENCY && !METRIC_ROWS[metric].group;
    sheet_move_to(sheet, TEXT_LABEL_COLUMN + 2);
    sheet_put(sheet, is_minor ? STYLE_DIM : STYLE_PLAIN, "%s",
              metric == METRIC_LATENCY ? "all" : METRIC_ROWS[metric].label);
    for (size_t i = 0; i < COUNT_OF(COLUMNS); i++) {
        Style style = is_minor ? STYLE_DIM : COLUMNS[i].stressed ? STYLE_BOLD : STYLE_PLAIN;
        sheet_put_right(sheet, style, ends[i],
                        percentile(&result->tally, metric, COLUMNS[i].percent).text);
    }
    sheet_end_line(sheet);
}

static void bar(Sheet *sheet, Style style, double length)
{
    Buffer cells = {0};
    for (long i = lround(length); i > 0; i--)
        buffer_append(&cells, sheet->colour ? SPAN("■") : SPAN("#"));
    sheet_put(sheet, style, "%s", buffer_text(&cells));
    buffer_free(&cells);
}

static void time_spent(Sheet *sheet, const Result *result)
{
    double service_us =
        histogram_summary(&result->tally.service).mean * (double)result->tally.service.total;
    const struct {
        const char *words;
        double sum_us;
        Style style;
    } parts[] = {
        {"service: from the send to the answer", fmax(0, service_us), STYLE_ACCENT},
        {"queue: waiting for a free connection", result->evidence.queue_sum_us, STYLE_WARN},
        {"lag: the generator was late", result->evidence.lag_sum_us, STYLE_SECOND_ACCENT},
    };
    double total_us = parts[0].sum_us + parts[1].sum_us + parts[2].sum_us;
    for (size_t i = 0; total_us > 0 && i < COUNT_OF(parts); i++) {
        double share = parts[i].sum_us / total_us;
        text_label(sheet, i == 0 ? "Time" : "");
        sheet_move_to(sheet, TEXT_VALUE_COLUMN);
        sheet_put(sheet, STYLE_PLAIN, "%5.1f%%  %s", 100 * share, parts[i].words);
        if (sheet->colour) {
            sheet_move_to(sheet, TEXT_VALUE_COLUMN + 46);
            bar(sheet, parts[i].style, 15 * share);
        }
        sheet_end_line(sheet);
    }
}

void text_latency_table(Sheet *sheet, const Result *result)
{
    const Tally *tally = &result->tally;
    if (!tally->latency.total)
        return;
    sheet_end_line(sheet);
    text_label(sheet, "Latency");
    size_t ends[COUNT_OF(COLUMNS)];
    place_columns(result, ends);
    for (size_t i = 0; i < COUNT_OF(COLUMNS); i++)
        sheet_put_right(sheet, STYLE_DIM, ends[i], COLUMNS[i].label);
    sheet_end_line(sheet);
    for (Metric metric = 0; metric < METRIC_COUNT; metric++)
        if (is_worth_a_row(result, metric))
            latency_row(sheet, result, metric, ends);
    if (!is_worth_a_row(result, METRIC_SERVICE))
        return;
    sheet_end_line(sheet);
    time_spent(sheet, result);
}

void text_entries_table(Sheet *sheet, const Result *result)
{
    if (!result->entry_count || !result->scheduled)
        return;
    Table table = {.align = "lrrrrrr", .indent = TEXT_LABEL_COLUMN};
    table_headings(&table, "Entry|requests|share|not ok|p50|p99|max");
    for (const Entry *entry = result->entries; entry < result->entries + result->entry_count;
         entry++) {
        const Tally *tally = &entry->tally;
        double total = (double)counts_total(&tally->counts);
        double not_ok = total - (double)tally->counts.outcomes[OUTCOME_OK];
        table_cell(&table, "%s", entry->name);
        table_cell(&table, "%s", units_count(total).text);
        table_cell(&table, "%s", units_share(total / (double)result->scheduled).text);
        table_styled(&table, not_ok > 0 ? STYLE_BAD : STYLE_DIM, "%s", units_count(not_ok).text);
        table_cell(&table, "%s", percentile(tally, METRIC_LATENCY, 50).text);
        table_cell(&table, "%s", percentile(tally, METRIC_LATENCY, 99).text);
        table_cell(&table, "%s", percentile(tally, METRIC_LATENCY, 100).text);
    }
    sheet_end_line(sheet);
    table_text(&table, sheet->colour, sheet->out);
    table_free(&table);
}

void text_spectrum(Sheet *sheet, const char *title, const Histogram *histogram)
{
    static const double PERCENTS[] = {0,  10,   25,   50,    75,    90,     95,      97.5,
                                      99, 99.5, 99.9, 99.95, 99.99, 99.999, 99.9999, 100};
    if (!histogram->total)
        return;
    Summary summary = histogram_summary(histogram);
    sheet_end_line(sheet);
    text_label(sheet, "Spectrum");
    sheet_move_to(sheet, TEXT_VALUE_COLUMN);
    sheet_put(sheet, STYLE_PLAIN, "%s: mean %s, deviation %s", title, units_time(summary.mean).text,
              units_time(summary.stdev).text);
    sheet_end_line(sheet);

    sheet_put_right(sheet, STYLE_DIM, FIRST_CELL_END, "latency");
    sheet_put_right(sheet, STYLE_DIM, SLOWER_END, "slower");
    sheet_put(sheet, STYLE_DIM, "  log scale");
    sheet_end_line(sheet);
    double floor_us = fmax(summary.min, 1) / 2, decades = log10(fmax(summary.max, 1) / floor_us);
    for (size_t i = 0; i < COUNT_OF(PERCENTS); i++) {
        /* A percentile that too few samples reach would only repeat the maximum. */
        if (PERCENTS[i] < 100 &&
            histogram_rank(histogram->total, PERCENTS[i]) == histogram->total && i)
            continue;
        double value_us = i ? histogram_percentile_us(histogram, PERCENTS[i]) : summary.min;
        uint64_t slower =
            histogram->total -
            histogram_count_below(histogram, histogram_bucket((uint64_t)value_us) + 1);
        sheet_move_to(sheet, TEXT_LABEL_COLUMN + 2);
        if (i && PERCENTS[i] < 100)
            sheet_put(sheet, STYLE_PLAIN, "p%g", PERCENTS[i]);
        else
            sheet_put(sheet, STYLE_PLAIN, "%s", i ? "max" : "min");
        sheet_put_right(sheet, STYLE_PLAIN, FIRST_CELL_END, units_time(value_us).text);
        sheet_put_right(sheet, STYLE_DIM, SLOWER_END, units_count((double)slower).text);
        sheet_move_to(sheet, SLOWER_END + 2);
        bar(sheet, STYLE_ACCENT,
            fmax(1, BAR_WIDTH * log10(fmax(value_us, 1) / floor_us) / decades));
        sheet_end_line(sheet);
    }
}
