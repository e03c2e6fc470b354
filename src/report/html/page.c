#include "report/html/page.h"

#include <stdlib.h>

#include "base/text.h"
#include "embedded/page_style.h"
#include "report/style.h"

void page_begin(Buffer *out, const char *title)
{
    buffer_printf(out, "<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
                       "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
                       "style-src 'unsafe-inline'; img-src data:\">\n"
                       "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
                       /* Without an icon, a browser asks whoever serves the page for one. */
                       "<link rel=\"icon\" href=\"data:,\">\n");
    page_element(out, "title", "%s", title);
    buffer_printf(out, "<style>\n%s</style>\n</head>\n<body>\n<main>\n", PAGE_STYLE[0].text.data);
}

void page_end(Buffer *out)
{
    page_element(out, "footer", "Made by tactus %s", TACTUS_VERSION);
    buffer_printf(out, "</main>\n</body>\n</html>\n");
}

void page_escape(Buffer *out, const char *text)
{
    static const char SPECIAL[] = "&<>\"'";
    static const char *const ENTITIES[] = {"&amp;", "&lt;", "&gt;", "&quot;", "&#39;"};
    char *printable = text_printable(span_of(text ? text : ""));
    for (const char *at = printable; *at; at++) {
        const char *special = strchr(SPECIAL, *at);
        buffer_append(out, special ? span_of(ENTITIES[special - SPECIAL]) : (Span){at, 1});
    }
    free(printable);
}

void page_element(Buffer *out, const char *opening, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = style_format(format, arguments);
    va_end(arguments);
    buffer_printf(out, "<%s>", opening);
    page_escape(out, text);
    buffer_printf(out, "</%.*s>\n", (int)strcspn(opening, " "), opening);
    free(text);
}
