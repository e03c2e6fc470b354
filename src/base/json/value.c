#include "base/json/value.h"

#include <openssl/asn1.h>

bool json_text_is_valid(Span text)
{
    JsonScanner scanner = {0};
    while (json_scan(&scanner, &text).kind >= TOKEN_CLOSE)
        continue;
    return json_scan_is_complete(&scanner);
}

JsonKind json_text_kind(Span value)
{
    JsonScanner scanner = {0};
    Span first = span_take(&value, 1);
    return json_scan(&scanner, &first).kind;
}

/* The code unit of a \uXXXX at the front of `text`. */
static unsigned long code_unit(Span text)
{
    unsigned long unit = 0;
    for (size_t i = 2; i < 6; i++) {
        char c = text.data[i];
        unit = unit << 4 | (unsigned long)(c <= '9' ? c - '0' : (c | 0x20) - 'a' + 10);
    }
    return unit;
}

static unsigned long take_code_point(Span *rest)
{
    unsigned long unit = code_unit(span_take(rest, 6));
    if (unit >> 11 != 0xd800 >> 11)
        return unit;
    if (unit >= 0xdc00 || !span_starts_with(*rest, SPAN("\\u")) ||
        code_unit(*rest) >> 10 != 0xdc00 >> 10)
        return 0xfffd;
    return 0x10000 + ((unit & 0x3ff) << 10 | (code_unit(span_take(rest, 6)) & 0x3ff));
}

/* Takes plain text or one escape from a string's inside, and returns what that stands for. */
static Span take_piece(Span *rest, char room[static 4])
{
    const char *backslash = memchr(rest->data, '\\', rest->length);
    if (backslash != rest->data)
        return span_take(rest, backslash ? (size_t)(backslash - rest->data) : rest->length);
    if (rest->data[1] == 'u')
        return (Span){room, (size_t)UTF8_putc((unsigned char *)room, 4, take_code_point(rest))};
    static const char LETTERS[] = "bfnrt\"\\/", MEANINGS[] = "\b\f\n\r\t\"\\/";
    return (Span){&MEANINGS[strchr(LETTERS, span_take(rest, 2).data[1]) - LETTERS], 1};
}

static Span inside_quotes(Span string)
{
    return (Span){string.data + 1, string.length - 2};
}

void json_unescape(Buffer *out, Span string)
{
    char room[4];
    for (Span rest = inside_quotes(string); rest.length;)
        buffer_append(out, take_piece(&rest, room));
}

bool json_string_is(Span string, Span plain)
{
    /* An escape is longer than what it stands for, and a plain first byte stands for itself. */
    Span rest = inside_quotes(string);
    if (rest.length < plain.length ||
        (plain.length && rest.data[0] != plain.data[0] && rest.data[0] != '\\'))
        return false;
    char room[4];
    while (rest.length) {
        Span piece = take_piece(&rest, room);
        if (!span_equal(piece, span_take(&plain, piece.length)))
            return false;
    }
    return !plain.length;
}

bool json_items_next(JsonItems *items)
{
    JsonScanner *scanner = &items->scanner;
    const char *start = NULL;
    for (;;) {
        bool is_between_items = scanner->depth == 1;
        JsonToken token = json_scan(scanner, &items->rest);
        if (token.kind < TOKEN_CLOSE || token.is_partial)
            return false;
        if (is_between_items && token.kind == TOKEN_KEY)
            items->key = token.text;
        else if (is_between_items)
            start = token.text.data;
        if (start && scanner->depth == 1) {
            items->value = (Span){start, (size_t)(items->rest.data - start)};
            return true;
        }
    }
}

bool json_items_were_valid(const JsonItems *items)
{
    return json_scan_is_complete(&items->scanner);
}

Span json_member(Span object, Span name)
{
    for (JsonItems items = {.rest = object}; json_items_next(&items) && items.key.length;)
        if (json_string_is(items.key, name))
            return items.value;
    return (Span){0};
}
