#include "bench/score/series.h"

#include <math.h>
#include <stdlib.h>

#include "base/text.h"
#include "bench/score/board.h"
#include "result/json/json.h"

static const char *const KEEP_WORDS[] = {[KEEP_BEST] = "best", [KEEP_MEDIAN] = "median"};

void series_choose(Series *series)
{
    size_t finished = 0;
    for (size_t i = 0; i < series->count; i++) {
        series->standings[i] =
            (Standing){.figures = figures_of_result(series->runs[i]), .index = i};
        finished += !series->runs[i]->interrupted;
    }
    series->yardstick = score_rank(series->standings, series->count, &series->profile->weights,
                                   COST_UNLESS_ONE_LACKS_IT);
    series->kept = series->standings[series->keep == KEEP_MEDIAN ? finished / 2 : 0].index;
}

/* The range of a figure over the runs, as a share of its least; NAN for fewer than two. */
static double spread_of(const Series *series, Term term)
{
    double least = NAN, most = NAN;
    size_t known = 0;
    for (size_t i = 0; i < series->count; i++) {
        double value = series->standings[i].figures.value_us[term];
        known += isnan(value) ? 0 : 1;
        least = fmin(least, value);
        most = fmax(most, value);
    }
    return known > 1 && least > 0 ? most / least - 1 : NAN;
}

static const Standing *standing_of_run(const Series *series, size_t run)
{
    const Standing *standing = series->standings;
    while (standing->index != run)
        standing++;
    return standing;
}

static void append_heading(const Series *series, bool colour, Buffer *out)
{
    char *name = text_printable(span_of(series->name));
    char *profile = text_printable(span_of(series->profile->name));
    style_printf(out, colour, STYLE_BOLD, "%s on %s", name, profile);
    size_t overrides = json_array_size(series->overrides);
    for (size_t i = 0; i < overrides; i++)
        style_printf(out, colour, STYLE_WARN, "%s%s%s", i ? ", " : " (overridden: ",
                     json_string_value(json_array_get(series->overrides, i)),
                     i + 1 == overrides ? ")" : "");
    if (series->count > 1)
        buffer_printf(out, ": the %s of %zu runs is kept", KEEP_WORDS[series->keep], series->count);
    buffer_printf(out, "\n");
    free(name);
    free(profile);
}

static void append_spread(const Series *series, Buffer *out)
{
    size_t shown = 0;
    for (Term term = 0; term < TERM_COUNT; term++) {
        double spread = spread_of(series, term);
        if (!isnan(spread))
            buffer_printf(out, "%s%s %.1f%%",
                          shown++ ? ", " : "  Spread, highest over lowest: ", TERM_LABELS[term],
                          100 * spread);
    }
    if (shown)
        buffer_printf(out, "\n");
}

void series_text(const Series *series, bool colour, Buffer *out)
{
    append_heading(series, colour, out);
    Table table = board_start_table("Run|Kept", &series->yardstick);
    table.indent = 2;
    for (size_t run = 0; run < series->count; run++) {
        const Standing *standing = standing_of_run(series, run);
        table_cell(&table, "%zu", run + 1);
        table_styled(&table, STYLE_ACCENT, "%s", run == series->kept ? "yes" : "");
        board_add_cells(&table, standing, &series->yardstick);
        table_styled(&table, STYLE_BAD, "%s%s", standing->rank ? "" : "flagged, ",
                     FLAG_WORDS[standing->figures.flag]);
    }
    table_text(&table, colour, out);
    table_free(&table);
    append_spread(series, out);
    style_printf(out, colour, STYLE_DIM, "  These scores compare only these runs%s.",
                 series->yardstick.latency_alone ? ", by latency alone: the cost is unknown" : "");
    buffer_printf(out, "\n");
}

json_t *series_json(const Series *series, const GateReport *gates)
{
    json_t *spread = json_object(), *scores = json_array(), *runs = json_array();
    for (Term term = 0; term < TERM_COUNT; term++)
        json_object_set_new(spread, TERM_KEYS[term], json_of_figure(spread_of(series, term)));
    for (size_t run = 0; run < series->count; run++) {
        json_array_append_new(scores, json_of_figure(standing_of_run(series, run)->score));
        json_array_append_new(runs, json_of_result(series->runs[run], NULL));
    }
    json_t *root = json_of_result(series->runs[series->kept], gates);
    json_object_update_new(
        root,
        json_pack("{so so sb sO sb so ss so so so sO? so}", "name", json_of_text(series->name),
                  "profile", json_of_text(series->profile->name), "overridden",
                  json_array_size(series->overrides) > 0, "overrides", series->overrides, "flagged",
                  !standing_of_run(series, series->kept)->rank, "weights",
                  board_json_of_terms(series->profile->weights.of), "keep",
                  KEEP_WORDS[series->keep], "kept_run", json_of_count(series->kept), "spread",
                  spread, "run_scores", scores, "validation", series->validation, "runs", runs));
    return root;
}

void series_free(Series *series)
{
    for (size_t i = 0; i < series->count; i++)
        result_free(series->runs[i]);
    json_decref(series->overrides);
    json_decref(series->validation);
}
