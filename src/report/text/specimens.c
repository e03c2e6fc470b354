/* The text report's few single requests. The JSON has the whole lists. */
#include "report/specimens.h"

#include "report/text/parts.h"

enum { SLOWEST_SHOWN = 3 };

static void specimen_row(Sheet *sheet, const char *label, const Result *result,
                         const Specimen *specimen, bool shows_latency)
{
    const RequestFacts *facts = &specimen->facts;
    const char *entry = result_entry_name(result, specimen);
    Buffer line = {0};
    if (shows_latency)
        buffer_printf(&line, "%s ", units_time((double)facts->latency_us).text);
    buffer_printf(&line, "at %s: ", specimen_time(specimen).text);
    specimen_describe(&line, specimen);
    if (entry)
        buffer_printf(&line, " (%s)", entry);
    text_label(sheet, label);
    sheet_flush(sheet, TEXT_VALUE_COLUMN, &line);
    if (!trace_id_is_set(facts->trace))
        return;
    char digits[TRACE_ID_DIGITS];
    trace_id_put(facts->trace, digits);
    sheet_move_to(sheet, TEXT_VALUE_COLUMN + strlen("  "));
    sheet_put(sheet, STYLE_DIM, "trace %.*s", TRACE_ID_DIGITS, digits);
    sheet_end_line(sheet);
}

static void first_failures(Sheet *sheet, const Result *result)
{
    const Specimen *listed[SPECIMENS_MOST_FAILURES];
    unsigned count = specimens_list_failures(&result->specimens, listed);
    for (unsigned i = 0; i < count; i++)
        if (listed[i] == result->specimens.failures[listed[i]->facts.cause])
            specimen_row(sheet, i ? "" : "First bad", result, listed[i], false);
}

static void log_row(Sheet *sheet, LogCounts log)
{
    text_label(sheet, "Log");
    sheet_move_to(sheet, TEXT_VALUE_COLUMN);
    sheet_put(sheet, STYLE_PLAIN, "%s line%s", units_count((double)log.lines).text,
              log.lines == 1 ? "" : "s");
    if (log.dropped)
        sheet_put(sheet, STYLE_WARN, ", and %s dropped", units_count((double)log.dropped).text);
    sheet_end_line(sheet);
}

void text_specimens(Sheet *sheet, const Result *result)
{
    const Specimens *specimens = &result->specimens;
    if (specimens->slowest_count)
        sheet_end_line(sheet);
    for (unsigned i = 0; i < specimens->slowest_count && i < SLOWEST_SHOWN; i++)
        specimen_row(sheet, i ? "" : "Slowest", result, &specimens->slowest[i], true);
    first_failures(sheet, result);
    if (result->log.asked)
        log_row(sheet, result->log);
}
