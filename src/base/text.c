#include "base/text.h"

#include <openssl/asn1.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static bool is_printable(unsigned long point)
{
    bool control = point < 0x20 || (point >= 0x7f && point < 0xa0);
    bool steers_layout =
        (point >= 0x2028 && point <= 0x202e) || (point >= 0x2066 && point <= 0x2069);
    bool is_not_xml = point == 0xfffe || point == 0xffff || (point >= 0xd800 && point <= 0xdfff) ||
                      point > 0x10ffff;
    return !control && !steers_layout && !is_not_xml;
}

void text_append_printable(Buffer *out, Span bytes)
{
    while (bytes.length) {
        unsigned long point = 0;
        int length = UTF8_getc((const unsigned char *)bytes.data,
                               bytes.length < 4 ? (int)bytes.length : 4, &point);
        if (length > 0 && is_printable(point)) {
            buffer_append(out, span_take(&bytes, (size_t)length));
            continue;
        }
        unsigned char byte = (unsigned char)*span_take(&bytes, 1).data;
        if (byte == '\n' || byte == '\r' || byte == '\t')
            buffer_printf(out, "\\%c", byte == '\n' ? 'n' : byte == '\r' ? 'r' : 't');
        else
            buffer_printf(out, "\\x%02x", byte);
    }
}

char *text_printable(Span bytes)
{
    Buffer out = {0};
    text_append_printable(&out, bytes);
    buffer_text(&out);
    return out.data;
}

void text_complain(const char *format, ...)
{
    char raw[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(raw, sizeof raw, format, arguments);
    va_end(arguments);
    char *line = text_printable(span_of(raw));
    fprintf(stderr, "tactus: %s\n", line);
    free(line);
}
