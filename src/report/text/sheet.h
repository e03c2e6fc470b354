/* Laying out lines of text, in colour or plain. */
#pragma once

#include "report/style.h"

typedef struct {
    Buffer *out;
    bool colour;
    size_t width;  /* at which paragraphs wrap */
    size_t column; /* where the next character goes, from 0 */
} Sheet;

/* Adds formatted text to the line. Like all text here, it is made printable. */
void sheet_put(Sheet *sheet, Style style, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

void sheet_put_bytes(Sheet *sheet, Style style, Span text);

/* Pads the line up to a column; if it is already past it, with one space. */
void sheet_move_to(Sheet *sheet, size_t column);

/* Adds text that ends at a column, after at least one space. */
void sheet_put_right(Sheet *sheet, Style style, size_t end_column, const char *text);

/* Adds the text that `line` holds as a paragraph, and empties it. */
void sheet_flush(Sheet *sheet, size_t column, Buffer *line);

void sheet_end_line(Sheet *sheet);

/* Adds text from a column on, wraps it to that column, and ends the line. */
void sheet_paragraph(Sheet *sheet, Style style, size_t column, const char *text);
