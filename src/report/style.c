#include "report/style.h"

#include <locale.h>
#include <openssl/asn1.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <wchar.h>

#include "base/memory.h"

bool style_is_terminal(int descriptor)
{
    const char *term = getenv("TERM");
    return isatty(descriptor) && term && *term && strcmp(term, "dumb") != 0;
}

bool style_has_colour(int descriptor)
{
    const char *refusal = getenv("NO_COLOR");
    return style_is_terminal(descriptor) && !(refusal && *refusal);
}

const char *style_code(Style style)
{
    static const char *const CODES[STYLE_COUNT] = {
        [STYLE_PLAIN] = "\033[0m",     [STYLE_BOLD] = "\033[0;1m",
        [STYLE_DIM] = "\033[0;2m",     [STYLE_GOOD] = "\033[0;32m",
        [STYLE_WARN] = "\033[0;33m",   [STYLE_BAD] = "\033[0;31m",
        [STYLE_ACCENT] = "\033[0;36m", [STYLE_SECOND_ACCENT] = "\033[0;35m",
    };
    return CODES[style];
}

void style_printf(Buffer *out, bool colour, Style style, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = style_format(format, arguments);
    va_end(arguments);
    if (colour && style != STYLE_PLAIN)
        buffer_printf(out, "%s%s%s", style_code(style), text, style_code(STYLE_PLAIN));
    else
        buffer_printf(out, "%s", text);
    free(text);
}

char *style_format(const char *format, va_list arguments)
{
    char *text;
    return memory_checked(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

static locale_t unicode;

static void load_unicode(void)
{
    unicode = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
}

/* The program stays in the C locale, where wcwidth knows ASCII alone. */
static unsigned width_of(uint32_t point)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (point < 0x80)
        return 1;
    pthread_once(&once, load_unicode);
    locale_t previous = uselocale(unicode);
    int width = wcwidth((wchar_t)point);
    uselocale(previous);
    return width < 0 ? 1 : (unsigned)width;
}

unsigned style_take_character(Span *text, uint32_t *point)
{
    unsigned long decoded = 0;
    int length = UTF8_getc((const unsigned char *)text->data,
                           text->length < 4 ? (int)text->length : 4, &decoded);
    *point = length > 0 ? (uint32_t)decoded : '?';
    span_take(text, length > 0 ? (size_t)length : 1);
    return width_of(*point);
}

size_t style_width(Span text)
{
    size_t width = 0;
    for (uint32_t point; text.length;)
        width += style_take_character(&text, &point);
    return width;
}
