#include "report/table.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/text.h"
#include "report/html/page.h"

static void add(Table *table, Style style, Span text)
{
    if (table->count == table->capacity) {
        table->capacity = 2 * table->capacity + 16;
        table->cells = memory_resize(table->cells, table->capacity, sizeof *table->cells);
    }
    table->cells[table->count++] = (TableCell){text_printable(text), style};
}

static __attribute__((format(printf, 3, 0))) void add_formatted(Table *table, Style style,
                                                                const char *format, va_list values)
{
    char *text = style_format(format, values);
    add(table, style, span_of(text));
    free(text);
}

void table_headings(Table *table, const char *headings)
{
    table->has_headings = true;
    Span rest = span_of(headings);
    do
        add(table, STYLE_PLAIN, span_cut(&rest, '|'));
    while (rest.length);
}

void table_cell(Table *table, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    add_formatted(table, STYLE_PLAIN, format, values);
    va_end(values);
}

void table_styled(Table *table, Style style, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    add_formatted(table, style, format, values);
    va_end(values);
}

static TableCell cell_at(const Table *table, size_t index)
{
    return index < table->count ? table->cells[index] : (TableCell){"", STYLE_PLAIN};
}

void table_text(const Table *table, bool colour, Buffer *out)
{
    size_t columns = strlen(table->align);
    size_t *widths = memory_new(columns, sizeof *widths);
    for (size_t i = 0; i < table->count; i++) {
        size_t width = style_width(span_of(table->cells[i].text));
        if (width > widths[i % columns])
            widths[i % columns] = width;
    }
    for (size_t first = 0; first < table->count; first += columns) {
        /* Blanks are owed, not written, so that no line ends in them. */
        size_t blanks = table->indent;
        for (size_t column = 0; column < columns; column++) {
            TableCell cell = cell_at(table, first + column);
            size_t spare = widths[column] - style_width(span_of(cell.text));
            size_t before = table->align[column] == 'r' ? spare : 0;
            blanks += before;
            if (*cell.text) {
                buffer_printf(out, "%*s", (int)blanks, "");
                style_printf(out, colour, table->has_headings && !first ? STYLE_DIM : cell.style,
                             "%s", cell.text);
                blanks = 0;
            }
            blanks += spare - before + 2;
        }
        buffer_printf(out, "\n");
    }
    free(widths);
}

void table_escape_markdown(Buffer *out, const char *text)
{
    char *printable = text_printable(span_of(text));
    for (const char *at = printable; *at; at++) {
        /* An underscore inside a word is only an underscore, and keys are full of them. */
        bool in_word = *at == '_' && at > printable && isalnum((unsigned char)at[-1]) &&
                       isalnum((unsigned char)at[1]);
        buffer_printf(out, "%s%c", !in_word && strchr("\\`*_[]<>|&~$#@", *at) ? "\\" : "", *at);
    }
    free(printable);
}

static void markdown_row(const Table *table, size_t first, Buffer *out)
{
    for (size_t column = 0; table->align[column]; column++) {
        buffer_printf(out, "| ");
        table_escape_markdown(out, cell_at(table, first + column).text);
        buffer_printf(out, " ");
    }
    buffer_printf(out, "|\n");
}

void table_markdown(const Table *table, Buffer *out)
{
    size_t columns = strlen(table->align);
    /* Markdown has no table without headings, so that one gets a row from past its end. */
    markdown_row(table, table->has_headings ? 0 : table->count, out);
    for (size_t column = 0; column < columns; column++)
        buffer_printf(out, "|%s", table->align[column] == 'r' ? "---:" : "---");
    buffer_printf(out, "|\n");
    for (size_t first = table->has_headings ? columns : 0; first < table->count; first += columns)
        markdown_row(table, first, out);
}

void table_html(const Table *table, Buffer *out)
{
    static const char *const CLASSES[STYLE_COUNT] = {
        "", " bold", " dim", " good", " warn", " bad", " accent", " accent",
    };
    size_t columns = strlen(table->align);
    buffer_printf(out, "<div class=\"scroll\"><table>\n");
    for (size_t first = 0; first < table->count; first += columns) {
        const char *tag = table->has_headings && !first ? "th" : "td";
        buffer_printf(out, "<tr>");
        for (size_t column = 0; column < columns; column++) {
            TableCell cell = cell_at(table, first + column);
            buffer_printf(out, "<%s class=\"%c%s\">", tag, table->align[column],
                          CLASSES[cell.style]);
            page_escape(out, cell.text);
            buffer_printf(out, "</%s>", tag);
        }
        buffer_printf(out, "</tr>\n");
    }
    buffer_printf(out, "</table></div>\n");
}

void table_free(Table *table)
{
    for (size_t i = 0; i < table->count; i++)
        free(table->cells[i].text);
    free(table->cells);
    *table = (Table){0};
}
