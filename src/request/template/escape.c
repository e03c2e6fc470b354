#include "request/template/escape.h"

#include <ctype.h>

#include "base/json/value.h"
#include "request/fields.h"
#include "request/input.h"

static const char HEX[] = "0123456789ABCDEF";

static bool is_unreserved(unsigned char byte)
{
    return isalnum(byte) || byte == '-' || byte == '.' || byte == '_' || byte == '~';
}

static bool is_word(Span value)
{
    for (size_t i = 0; i < value.length; i++)
        if (!is_unreserved((unsigned char)value.data[i]))
            return false;
    return value.length > 0;
}

const char *escape_objection(Span value, Escape escape)
{
    if (escape == ESCAPE_HEADER && !fields_is_one_line(value))
        return "holds a line break or another control character, which cannot go in a header";
    if (escape == ESCAPE_GRAPHQL_WORD && !is_word(value))
        return "is not a name or a number, so it needs quotes in a GraphQL query";
    return NULL;
}

static bool needs_percent(unsigned char byte, Escape escape)
{
    return escape == ESCAPE_URL      ? !is_unreserved(byte)
           : escape == ESCAPE_TARGET ? byte <= ' ' || byte >= 0x7f
                                     : byte < ' ' || byte == '"';
}

static char *put_percent_encoded(char *out, Span value, Escape escape)
{
    for (size_t i = 0; i < value.length; i++) {
        unsigned char byte = (unsigned char)value.data[i];
        if (needs_percent(byte, escape))
            out = mempcpy(out, (char[]){'%', HEX[byte >> 4], HEX[byte & 15]}, 3);
        else
            *out++ = (char)byte;
    }
    return out;
}

/* With `twice`, each escape is escaped again, for a string within a string. */
static char *put_in_string(char *out, Span value, bool twice)
{
    static const char SPECIAL[] = "\"\\\b\f\n\r\t", LETTERS[] = "\"\\bfnrt";
    for (size_t i = 0; i < value.length; i++) {
        unsigned char byte = (unsigned char)value.data[i];
        if (byte >= ' ' && byte != '"' && byte != '\\') {
            *out++ = (char)byte;
            continue;
        }
        out = mempcpy(out, "\\\\\\", !twice ? 1 : byte < ' ' ? 2 : 3);
        const char *special = memchr(SPECIAL, byte, sizeof SPECIAL - 1);
        if (special)
            *out++ = LETTERS[special - SPECIAL];
        else
            out = mempcpy(out, (char[]){'u', '0', '0', HEX[byte >> 4], HEX[byte & 15]}, 5);
    }
    return out;
}

static char *put_in_xml(char *out, Span value)
{
    for (size_t i = 0; i < value.length; i++) {
        char byte = value.data[i];
        if (input_is_one_of(byte, "<>&'\""))
            out = mempcpy(out, (char[]){'&', '#', HEX[byte / 10], HEX[byte % 10], ';'}, 5);
        else
            *out++ = byte;
    }
    return out;
}

char *escape_put(char *out, Span value, Escape escape)
{
    switch (escape) {
    case ESCAPE_URL:
    case ESCAPE_TARGET:
    case ESCAPE_PART_HEAD:
        return put_percent_encoded(out, value, escape);
    case ESCAPE_JSON:
    case ESCAPE_GRAPHQL_STRING:
        return put_in_string(out, value, escape == ESCAPE_GRAPHQL_STRING);
    case ESCAPE_XML:
        return put_in_xml(out, value);
    case ESCAPE_JSON_VALUE:
        if (json_text_is_valid(value))
            break;
        *out++ = '"';
        out = put_in_string(out, value, false);
        *out++ = '"';
        return out;
    default:
        break;
    }
    return value.length ? mempcpy(out, value.data, value.length) : out;
}

void escape_append(Buffer *out, Span value, Escape escape)
{
    /* A long text goes in parts, so as not to reserve seven times its size. */
    size_t part_bytes = escape == ESCAPE_JSON_VALUE ? value.length : 4096;
    do {
        Span part = span_take(&value, part_bytes);
        char *room = buffer_reserve(out, escape_most_bytes(part.length));
        out->length += (size_t)(escape_put(room, part, escape) - room);
    } while (value.length);
}
