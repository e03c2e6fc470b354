#include "request/template/dynamic.h"

#include <inttypes.h>
#include <openssl/crypto.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "base/memory.h"
#include "base/random.h"
#include "request/fields.h"
#include "request/input.h"

#define SMALL_LETTERS "abcdefghijklmnopqrstuvwxyz"
#define LETTERS SMALL_LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define ISO_TIME "YYYY-MM-DD[T]HH:mm:ss"
#define RFC_TIME "ddd, DD MMM YYYY HH:mm:ss "

enum { MAX_OFFSET = 1000 * 1000 * 1000, MAX_OFFSET_MONTHS = 12 * 1000 };

/* Reading */

/* VS Code parts the arguments with spaces, and JetBrains' client writes them as "(a, b)". */
static Span take_argument(Span *rest)
{
    input_skip(rest, " \t(,");
    Span argument = input_take_until(rest, " \t(,)");
    if (span_equal(span_trim(*rest), SPAN(")")))
        rest->length = 0;
    return argument;
}

static bool take_integer(Span *rest, uint64_t limit, int64_t *number)
{
    Span digits = take_argument(rest);
    bool is_negative = span_starts_with(digits, SPAN("-"));
    span_take(&digits, is_negative);
    uint64_t size = 0;
    if (!span_to_u64(digits, &size) || size > limit)
        return false;
    *number = is_negative ? -(int64_t)size : (int64_t)size;
    return true;
}

static bool parse_nothing(Span *rest, Dynamic *dynamic)
{
    (void)dynamic;
    return !take_argument(rest).length;
}

static bool parse_range(Span *rest, Dynamic *dynamic)
{
    dynamic->high = 1000;
    return parse_nothing(&(Span){rest->data, rest->length}, dynamic)
               ? parse_nothing(rest, dynamic)
               : take_integer(rest, INT64_MAX, &dynamic->low) &&
                     take_integer(rest, INT64_MAX, &dynamic->high) && dynamic->low < dynamic->high;
}

static bool parse_length(Span *rest, Dynamic *dynamic)
{
    return take_integer(rest, DYNAMIC_MAX_BYTES, &dynamic->high) && dynamic->high > 0;
}

static bool parse_hexadecimal(Span *rest, Dynamic *dynamic)
{
    char *digits = span_copy(take_argument(rest));
    size_t length = 0;
    bool ok = OPENSSL_hexstr2buf_ex((unsigned char *)dynamic->bytes, sizeof dynamic->bytes, &length,
                                    digits, '\0');
    free(digits);
    dynamic->high = (int64_t)length;
    return ok && length;
}

static bool parse_offset(Span *rest, Dynamic *dynamic)
{
    static const struct {
        const char *name;
        int64_t months, time_ms;
    } UNITS[] = {{"y", 12, 0},        {"Q", 3, 0},        {"M", 1, 0},
                 {"w", 0, 604800000}, {"d", 0, 86400000}, {"h", 0, 3600000},
                 {"m", 0, 60000},     {"s", 0, 1000},     {"ms", 0, 1}};
    int64_t count = 0;
    if (!span_trim(*rest).length)
        return true;
    if (!take_integer(rest, MAX_OFFSET, &count))
        return false;
    Span unit = take_argument(rest);
    for (size_t i = 0; i < COUNT_OF(UNITS); i++) {
        if (!span_equal(unit, span_of(UNITS[i].name)))
            continue;
        dynamic->offset_ms = count * UNITS[i].time_ms;
        dynamic->offset_months = (int)(count * UNITS[i].months);
        return llabs(count * UNITS[i].months) <= MAX_OFFSET_MONTHS &&
               llabs(dynamic->offset_ms) <= MAX_OFFSET_MONTHS * INT64_C(2678400000);
    }
    return false;
}

static bool parse_format(Span *rest, Dynamic *dynamic)
{
    Span format;
    *rest = span_trim(*rest);
    if (rest->length && input_is_one_of(*rest->data, "\"'")) {
        char quote = *span_take(rest, 1).data;
        if (!input_holds(*rest, quote))
            return false;
        format = span_cut(rest, quote);
    } else {
        Span name = take_argument(rest);
        bool is_iso = span_equal(name, SPAN("iso8601"));
        if (!is_iso && !span_equal(name, SPAN("rfc1123")))
            return false;
        format = dynamic->is_local ? span_of(is_iso ? ISO_TIME "Z" : RFC_TIME "ZZ")
                                   : span_of(is_iso ? ISO_TIME ".SSS[Z]" : RFC_TIME "[GMT]");
    }
    if (!format.length || format.length > DYNAMIC_MAX_FORMAT_BYTES || !fields_is_one_line(format))
        return false;
    memcpy(dynamic->format, format.data, format.length);
    return parse_offset(rest, dynamic);
}

bool dynamic_parse(Span text, Dynamic *dynamic, Error *error)
{
    static const char RANGE[] = "two whole numbers, the second greater, or none";
    static const char LENGTH[] = "a length from 1 to 1024";
    static const char FORMAT[] = "iso8601, rfc1123 or a 'format', and any offset such as -1 d";
    static const struct {
        const char *name;
        Dynamic start;
        bool (*parse)(Span *, Dynamic *);
        const char *takes;
    } KNOWN[] = {
        {"$guid", {.kind = DYNAMIC_UUID}, parse_nothing, "nothing"},
        {"$uuid", {.kind = DYNAMIC_UUID}, parse_nothing, "nothing"},
        {"$random.uuid", {.kind = DYNAMIC_UUID}, parse_nothing, "nothing"},
        {"$randomInt", {.kind = DYNAMIC_INTEGER}, parse_range, RANGE},
        {"$random.integer", {.kind = DYNAMIC_INTEGER}, parse_range, RANGE},
        {"$random.float", {.kind = DYNAMIC_FLOAT}, parse_range, RANGE},
        {"$random.alphabetic", {DYNAMIC_LETTERS, .alphabet = LETTERS}, parse_length, LENGTH},
        {"$random.alphanumeric",
         {DYNAMIC_LETTERS, .alphabet = LETTERS "0123456789_"},
         parse_length,
         LENGTH},
        {"$random.hexadecimal",
         {DYNAMIC_LETTERS, .alphabet = "0123456789abcdef"},
         parse_length,
         LENGTH},
        {"$random.email", {.kind = DYNAMIC_EMAIL}, parse_nothing, "nothing"},
        {"$bytes", {.kind = DYNAMIC_BYTES}, parse_hexadecimal, "1 to 64 bytes in hexadecimal"},
        {"$timestamp", {.kind = DYNAMIC_TIME}, parse_offset, "an offset such as -1 d, or nothing"},
        {"$isoTimestamp", {DYNAMIC_TIME, .format = ISO_TIME ".SSS[Z]"}, parse_nothing, "nothing"},
        {"$datetime", {.kind = DYNAMIC_TIME}, parse_format, FORMAT},
        {"$localDatetime", {DYNAMIC_TIME, .is_local = true}, parse_format, FORMAT},
    };
    Span name = input_take_until(&text, " \t(");
    for (size_t i = 0; i < COUNT_OF(KNOWN); i++) {
        if (!span_equal(name, span_of(KNOWN[i].name)))
            continue;
        *dynamic = KNOWN[i].start;
        return (KNOWN[i].parse(&text, dynamic) && !span_trim(text).length) ||
               error_set(error, "takes %s after its name", KNOWN[i].takes);
    }
    return error_set(error, "is not supported: use a column of --data for such values");
}

/* Making */

/* No letter of a format stands for more than "Z" does, which is "+01:00". */
size_t dynamic_most_bytes(const Dynamic *dynamic)
{
    return dynamic->kind == DYNAMIC_LETTERS || dynamic->kind == DYNAMIC_BYTES
               ? (size_t)dynamic->high
               : 36 + 6 * strlen(dynamic->format);
}

static char *put_letters(char *out, int64_t count, Span alphabet, uint64_t *random_state)
{
    while (count--)
        *out++ = alphabet.data[random_below(random_next(random_state), alphabet.length)];
    return out;
}

/* Version 4 of RFC 9562. */
static char *put_uuid(char *out, uint64_t *random_state)
{
    uint64_t high = (random_next(random_state) & ~UINT64_C(0xf000)) | 0x4000;
    uint64_t low = random_next(random_state) >> 2 | UINT64_C(1) << 63;
    for (unsigned i = 0; i < 32; i++) {
        if (i == 8 || i == 12 || i == 16 || i == 20)
            *out++ = '-';
        *out++ = "0123456789abcdef"[(i < 16 ? high : low) >> (60 - i % 16 * 4) & 15];
    }
    return out;
}

static char *put_integer(char *out, int64_t number, size_t least_digits)
{
    return out + sprintf(out, "%0*" PRId64, (int)least_digits, number);
}

/* Like Day.js, this takes a month from the 31st of January to the last day of February. */
static time_t add_months(time_t seconds, int months, bool is_local)
{
    struct tm parts;
    (is_local ? localtime_r : gmtime_r)(&seconds, &parts);
    struct tm month_end = {.tm_year = parts.tm_year, .tm_mon = parts.tm_mon + months + 1};
    timegm(&month_end); /* day 0 of the next month becomes the last of this one */
    parts.tm_mon += months;
    parts.tm_mday = parts.tm_mday < month_end.tm_mday ? parts.tm_mday : month_end.tm_mday;
    parts.tm_isdst = -1;
    return (is_local ? mktime : timegm)(&parts);
}

static char *put_name(char *out, char letter, size_t count, const struct tm *parts)
{
    enum { ROOM = 16 };
    size_t length =
        letter == 'M' ? strftime(out, ROOM, "%B", parts) : strftime(out, ROOM, "%A", parts);
    return out + (count < 4 ? count : length);
}

/* Writes what a letter, `count` times over, stands for. */
static char *put_token(char *out, char letter, size_t count, const struct tm *parts,
                       int64_t part_ms)
{
    long zone_minutes = labs(parts->tm_gmtoff) / 60;
    switch (letter) {
    case 'Y':
        return put_integer(out, (parts->tm_year + 1900) % (count == 2 ? 100 : 10000), count);
    case 'M':
        return count > 2 ? put_name(out, letter, count, parts)
                         : put_integer(out, parts->tm_mon + 1, count);
    case 'd':
        return count > 1 ? put_name(out, letter, count, parts)
                         : put_integer(out, parts->tm_wday, 1);
    case 'D':
        return put_integer(out, parts->tm_mday, count);
    case 'H':
        return put_integer(out, parts->tm_hour, count);
    case 'h':
        return put_integer(out, (parts->tm_hour + 11) % 12 + 1, count);
    case 'm':
        return put_integer(out, parts->tm_min, count);
    case 's':
        return put_integer(out, parts->tm_sec, count);
    case 'S':
        return put_integer(out, part_ms, 3);
    case 'A':
        return mempcpy(out, parts->tm_hour < 12 ? "AM" : "PM", 2);
    case 'a':
        return mempcpy(out, parts->tm_hour < 12 ? "am" : "pm", 2);
    default:
        return out + sprintf(out, "%c%02ld%s%02ld", parts->tm_gmtoff < 0 ? '-' : '+',
                             zone_minutes / 60, count == 1 ? ":" : "", zone_minutes % 60);
    }
}

/* The length of the token of Day.js that the format begins with, or 0. */
static size_t token_length(const char *format)
{
    static const char *const TOKENS[] = {
        "YYYY", "YY", "MMMM", "MMM", "MM", "M",  "dddd", "ddd", "dd", "d", "DD", "D", "HH",
        "H",    "hh", "h",    "mm",  "m",  "ss", "s",    "SSS", "A",  "a", "ZZ", "Z"};
    for (size_t i = 0; i < COUNT_OF(TOKENS); i++)
        if (*format == *TOKENS[i] && strncmp(format, TOKENS[i], strlen(TOKENS[i])) == 0)
            return strlen(TOKENS[i]);
    return 0;
}

static char *put_time(char *out, const Dynamic *dynamic)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    int64_t time_ms = now.tv_sec * 1000 + now.tv_nsec / 1000000 + dynamic->offset_ms;
    int64_t part_ms = (time_ms % 1000 + 1000) % 1000;
    time_t seconds = (time_ms - part_ms) / 1000;
    if (dynamic->offset_months)
        seconds = add_months(seconds, dynamic->offset_months, dynamic->is_local);
    if (!*dynamic->format)
        return put_integer(out, seconds, 1);
    struct tm parts;
    (dynamic->is_local ? localtime_r : gmtime_r)(&seconds, &parts);
    for (const char *format = dynamic->format; *format;) {
        const char *closing = *format == '[' ? strchr(format, ']') : NULL;
        size_t length = token_length(format);
        if (closing) {
            out = mempcpy(out, format + 1, (size_t)(closing - format) - 1);
            format = closing + 1;
        } else if (length) {
            out = put_token(out, *format, length, &parts, part_ms);
            format += length;
        } else {
            *out++ = *format++;
        }
    }
    return out;
}

static char *put_value(char *out, const Dynamic *dynamic, uint64_t *random_state)
{
    uint64_t choices = (uint64_t)dynamic->high - (uint64_t)dynamic->low;
    switch (dynamic->kind) {
    case DYNAMIC_UUID:
        return put_uuid(out, random_state);
    case DYNAMIC_INTEGER:
        return put_integer(
            out,
            (int64_t)((uint64_t)dynamic->low + random_below(random_next(random_state), choices)),
            1);
    case DYNAMIC_FLOAT:
        return out + sprintf(out, "%.17g",
                             (double)dynamic->low +
                                 (double)choices * random_unit(random_next(random_state)));
    case DYNAMIC_LETTERS:
        return put_letters(out, dynamic->high, span_of(dynamic->alphabet), random_state);
    case DYNAMIC_EMAIL:
        /* RFC 2606 reserves this domain, so no mail that a server sends reaches anyone. */
        return stpcpy(put_letters(out, 16, SPAN(SMALL_LETTERS), random_state), "@example.com");
    case DYNAMIC_BYTES:
        return mempcpy(out, dynamic->bytes, (size_t)dynamic->high);
    case DYNAMIC_TIME:
        return put_time(out, dynamic);
    }
    return out;
}

Span dynamic_make(const Dynamic *dynamic, uint64_t *random_state, char *out)
{
    return (Span){out, (size_t)(put_value(out, dynamic, random_state) - out)};
}
