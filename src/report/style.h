/* Colour and width of text on a terminal. */
#pragma once

#include <stdarg.h>

#include "base/buffer.h"

/* Named by meaning. They use the terminal's own palette, so they suit light and dark alike. */
typedef enum {
    STYLE_PLAIN,
    STYLE_BOLD,
    STYLE_DIM,
    STYLE_GOOD,
    STYLE_WARN,
    STYLE_BAD,
    STYLE_ACCENT,
    STYLE_SECOND_ACCENT,
    STYLE_COUNT
} Style;

/* Whether this is a terminal that understands escape sequences: TERM is set and is not "dumb". */
bool style_is_terminal(int descriptor);

/* Whether it is such a terminal and NO_COLOR is unset or empty. */
bool style_has_colour(int descriptor);

/* The escape sequence that switches to a style from any other. */
const char *style_code(Style style);

/* Appends formatted text, which must be printable already, in a style if `colour` is set. */
void style_printf(Buffer *out, bool colour, Style style, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

/* A new string, for free(), for the functions that take a format to share. */
char *style_format(const char *format, va_list arguments) __attribute__((format(printf, 1, 0)));

/* Removes the first character of printable UTF-8, and gives its code point and its columns. */
unsigned style_take_character(Span *text, uint32_t *point);

/* The columns that printable UTF-8 takes. */
size_t style_width(Span text);
