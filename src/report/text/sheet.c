#include "report/text/sheet.h"

#include <stdlib.h>

#include "base/text.h"

void sheet_put_bytes(Sheet *sheet, Style style, Span text)
{
    char *printable = text_printable(text);
    style_printf(sheet->out, sheet->colour, style, "%s", printable);
    sheet->column += style_width(span_of(printable));
    free(printable);
}

void sheet_put(Sheet *sheet, Style style, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = style_format(format, arguments);
    va_end(arguments);
    sheet_put_bytes(sheet, style, span_of(text));
    free(text);
}

void sheet_move_to(Sheet *sheet, size_t column)
{
    size_t spaces = column > sheet->column ? column - sheet->column : sheet->column > 0;
    buffer_printf(sheet->out, "%*s", (int)spaces, "");
    sheet->column += spaces;
}

void sheet_put_right(Sheet *sheet, Style style, size_t end_column, const char *text)
{
    size_t length = style_width(span_of(text));
    sheet_move_to(sheet, end_column > length ? end_column - length : 0);
    sheet_put_bytes(sheet, style, span_of(text));
}

void sheet_end_line(Sheet *sheet)
{
    buffer_append(sheet->out, SPAN("\n"));
    sheet->column = 0;
}

/* The whole words that fit in `room` characters, and at least one word. */
static Span take_line(Span *rest, size_t room)
{
    Span line = span_cut(rest, ' ');
    size_t used = style_width(line);
    while (rest->length) {
        Span after = *rest, word = span_cut(&after, ' ');
        used += 1 + style_width(word);
        if (used > room)
            break;
        line.length += 1 + word.length;
        *rest = after;
    }
    return line;
}

void sheet_paragraph(Sheet *sheet, Style style, size_t column, const char *text)
{
    char *printable = text_printable(span_of(text)); /* first, since escapes take room */
    Span rest = span_of(printable);
    do {
        sheet_move_to(sheet, column);
        size_t room = sheet->width > sheet->column ? sheet->width - sheet->column : 0;
        sheet_put_bytes(sheet, style, take_line(&rest, room));
        sheet_end_line(sheet);
    } while (rest.length);
    free(printable);
}

void sheet_flush(Sheet *sheet, size_t column, Buffer *line)
{
    sheet_paragraph(sheet, STYLE_PLAIN, column, buffer_text(line));
    buffer_free(line);
}
