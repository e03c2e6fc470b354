/*
 * A small table, written as aligned text, Markdown or HTML. Cells stay text in each.
 *
 *     Table table = {.align = "lr"};
 *     table_headings(&table, "Name|Score");
 *     table_cell(&table, "%s", name);
 *     table_styled(&table, STYLE_GOOD, "%.1f", score);
 *     table_text(&table, colour, &out);
 *     table_free(&table);
 */
#pragma once

#include "report/style.h"

typedef struct {
    char *text; /* printable */
    Style style;
} TableCell;

/* Set `align`, and `indent` if you like; the rest starts as zeros. */
typedef struct {
    const char *align; /* 'l' or 'r' for each column; not copied */
    unsigned indent;   /* spaces before each line of text */
    bool has_headings;
    TableCell *cells;
    size_t count, capacity;
} Table;

/* Starts the table with headings, separated by '|'. Further cells may complete their row. */
void table_headings(Table *table, const char *headings);

/* Adds the next cell, made printable. Cells fill each row from the left. */
void table_cell(Table *table, const char *format, ...) __attribute__((format(printf, 2, 3)));
void table_styled(Table *table, Style style, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Each appends whole lines. A last row that is not full ends in empty cells. */
void table_text(const Table *table, bool colour, Buffer *out);
void table_markdown(const Table *table, Buffer *out);
void table_html(const Table *table, Buffer *out);

/* Appends text, made printable, so that Markdown shows it as it is. */
void table_escape_markdown(Buffer *out, const char *text);

void table_free(Table *table);
