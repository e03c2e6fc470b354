/* A screenful of character cells to draw on, and the escape sequences that show it. */
#pragma once

#include "report/style.h"

typedef struct {
    uint32_t point; /* Unicode; 0 for the second half of a wide character */
    Style style;
} Cell;

/* A rectangle of cells. Places count from its top left, and what falls outside it is dropped. */
typedef struct {
    Cell *cells;
    int stride;
    int width, height;
} Canvas;

/* A blank canvas. Release it with free(canvas.cells). */
Canvas canvas_new(int width, int height);

/* A view of a part, cut to fit. */
Canvas canvas_part(Canvas whole, int x, int y, int width, int height);

void canvas_put(Canvas canvas, int x, int y, Style style, uint32_t point);

/* Printable text, ended by an ellipsis if it is too long. Returns the column after it. */
int canvas_text(Canvas canvas, int x, int y, Style style, const char *format, ...)
    __attribute__((format(printf, 5, 6)));

/* Text that ends before column `end`. Returns its first column. */
int canvas_text_before(Canvas canvas, int end, int y, Style style, const char *format, ...)
    __attribute__((format(printf, 5, 6)));

/* Draws a border with a title, and returns the inside less a blank column on either side. */
Canvas canvas_box(Canvas canvas, const char *title);

/* Fills a share of the first row from the left, on a faint track. */
void canvas_gauge(Canvas canvas, double share, Style style);

/* Fills a share of a column from the bottom, to an eighth of a cell. */
void canvas_column(Canvas canvas, int x, double share, Style style);

/* A line of Braille dots, between places given from 0 to 1 from the bottom left. */
void canvas_line(Canvas canvas, const double from[2], const double to[2], Style style);

/* Appends a row's text, without the blanks at its end. */
void canvas_row(Canvas canvas, int y, bool colour, Buffer *out);

/* Appends what turns a screen that shows `shown` into this. With no cells in `shown`, all of it. */
void canvas_update(Canvas canvas, Canvas shown, bool colour, Buffer *out);
