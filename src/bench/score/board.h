/* Views of a ranked field. Each appends a whole document. */
#pragma once

#include "bench/score/ranking.h"
#include "report/table.h"

void board_text(const Ranking *ranking, bool colour, Buffer *out);
void board_markdown(const Ranking *ranking, Buffer *out);
void board_json(const Ranking *ranking, Buffer *out);
void board_html(const Ranking *ranking, Buffer *out);

/*
 * The table that a benchmark's runs share. Each row is two cells of the caller's (which `headings`
 * names), those of board_add_cells, and one for flags.
 */
Table board_start_table(const char *headings, const Yardstick *yardstick);
void board_add_cells(Table *table, const Standing *standing, const Yardstick *yardstick);

/* An object with a figure for each term. A new reference. */
json_t *board_json_of_terms(const double values[TERM_COUNT]);
