#include "report/live/canvas.h"

#include <math.h>
#include <openssl/asn1.h>
#include <stdlib.h>

#include "base/memory.h"

enum { BRAILLE = 0x2800 };

Canvas canvas_new(int width, int height)
{
    size_t count = (size_t)width * (size_t)height;
    Canvas canvas = {memory_new(count, sizeof(Cell)), width, width, height};
    for (size_t i = 0; i < count; i++)
        canvas.cells[i].point = ' ';
    return canvas;
}

static Cell *cell_at(Canvas canvas, int x, int y)
{
    bool inside = x >= 0 && x < canvas.width && y >= 0 && y < canvas.height;
    return inside ? &canvas.cells[y * canvas.stride + x] : NULL;
}

Canvas canvas_part(Canvas whole, int x, int y, int width, int height)
{
    Cell *corner = cell_at(whole, x, y);
    if (!corner || width <= 0 || height <= 0)
        return (Canvas){0};
    return (Canvas){corner, whole.stride, width < whole.width - x ? width : whole.width - x,
                    height < whole.height - y ? height : whole.height - y};
}

void canvas_put(Canvas canvas, int x, int y, Style style, uint32_t point)
{
    Cell *cell = cell_at(canvas, x, y);
    if (cell)
        *cell = (Cell){point, style};
}

static int put_text(Canvas canvas, int x, int y, Style style, Span text)
{
    bool cut = x + (int)style_width(text) > canvas.width;
    while (text.length) {
        uint32_t point;
        int width = (int)style_take_character(&text, &point);
        if (cut && x + width >= canvas.width) {
            canvas_put(canvas, x, y, style, U'…');
            return canvas.width;
        }
        for (int half = 0; half < width; half++)
            canvas_put(canvas, x++, y, style, half ? 0 : point);
    }
    return x;
}

int canvas_text(Canvas canvas, int x, int y, Style style, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    char *text = style_format(format, values);
    va_end(values);
    int end = put_text(canvas, x, y, style, span_of(text));
    free(text);
    return end;
}

int canvas_text_before(Canvas canvas, int end, int y, Style style, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    char *text = style_format(format, values);
    va_end(values);
    /* A figure without its first digits would be a wrong one, so it is whole or absent. */
    int start = end - (int)style_width(span_of(text));
    if (start >= 0)
        put_text(canvas, start, y, style, span_of(text));
    free(text);
    return start;
}

Canvas canvas_box(Canvas canvas, const char *title)
{
    int right = canvas.width - 1, bottom = canvas.height - 1;
    for (int x = 0; x <= right; x++) {
        canvas_put(canvas, x, 0, STYLE_DIM, x == 0 ? U'╭' : x == right ? U'╮' : U'─');
        canvas_put(canvas, x, bottom, STYLE_DIM, x == 0 ? U'╰' : x == right ? U'╯' : U'─');
    }
    for (int y = 1; y < bottom; y++) {
        canvas_put(canvas, 0, y, STYLE_DIM, U'│');
        canvas_put(canvas, right, y, STYLE_DIM, U'│');
    }
    canvas_text(canvas, 1, 0, STYLE_BOLD, " %s ", title);
    return canvas_part(canvas, 2, 1, canvas.width - 4, canvas.height - 2);
}

void canvas_gauge(Canvas canvas, double share, Style style)
{
    long halves = lround(2 * canvas.width * fmin(1, fmax(0, share)));
    for (int x = 0; x < canvas.width; x++, halves -= 2)
        canvas_put(canvas, x, 0, halves > 0 ? style : STYLE_DIM,
                   halves > 1    ? U'━'
                   : halves == 1 ? U'╸'
                                 : U'─');
}

void canvas_column(Canvas canvas, int x, double share, Style style)
{
    /* Whatever is more than nothing shows. */
    long eighths = share > 0 ? lround(fmax(1, 8 * canvas.height * fmin(1, share))) : 0;
    for (int y = canvas.height - 1; eighths > 0; y--, eighths -= 8)
        canvas_put(canvas, x, y, style, U'▁' - 1 + (uint32_t)(eighths < 8 ? eighths : 8));
}

static void put_dot(Canvas canvas, long across, long down, Style style)
{
    static const uint32_t BITS[4][2] = {{0x01, 0x08}, {0x02, 0x10}, {0x04, 0x20}, {0x40, 0x80}};
    Cell *cell = cell_at(canvas, (int)(across / 2), (int)(down / 4));
    if (cell) {
        uint32_t dots = (cell->point & ~0xffU) == BRAILLE ? cell->point : BRAILLE;
        *cell = (Cell){dots | BITS[down % 4][across % 2], style};
    }
}

void canvas_line(Canvas canvas, const double from[2], const double to[2], Style style)
{
    if (!canvas.cells)
        return;
    double width = 2 * canvas.width - 1, height = 4 * canvas.height - 1;
    double across = (to[0] - from[0]) * width, down = (from[1] - to[1]) * height;
    int steps = (int)fmax(fabs(across), fabs(down)) + 1;
    for (int step = 0; step <= steps; step++)
        put_dot(canvas, lround(from[0] * width + across * step / steps),
                lround((1 - from[1]) * height + down * step / steps), style);
}

void canvas_row(Canvas canvas, int y, bool colour, Buffer *out)
{
    const Cell *cells = cell_at(canvas, 0, y);
    int end = canvas.width;
    while (end > 0 && cells[end - 1].point == ' ')
        end--;
    Style style = STYLE_PLAIN;
    for (const Cell *cell = cells; cell < cells + end; cell++) {
        if (!cell->point)
            continue;
        if (colour && cell->style != style && cell->point != ' ') {
            style = cell->style;
            buffer_append(out, span_of(style_code(style)));
        }
        out->length += (size_t)UTF8_putc((unsigned char *)buffer_reserve(out, 4), 4, cell->point);
    }
    if (style != STYLE_PLAIN)
        buffer_append(out, span_of(style_code(STYLE_PLAIN)));
}

void canvas_update(Canvas canvas, Canvas shown, bool colour, Buffer *out)
{
    bool comparable = shown.cells && shown.width == canvas.width && shown.height == canvas.height;
    for (int y = 0; y < canvas.height; y++) {
        const Cell *row = cell_at(canvas, 0, y);
        if (comparable && !memcmp(row, cell_at(shown, 0, y), (size_t)canvas.width * sizeof *row))
            continue;
        buffer_printf(out, "\033[%d;1H", y + 1);
        canvas_row(canvas, y, colour, out);
        /* Erasing after a full row would take its last cell too. */
        if (row[canvas.width - 1].point == ' ')
            buffer_printf(out, "\033[K");
    }
}
