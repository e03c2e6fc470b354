#include "protobuf/well_known.h"

#include <ctype.h>
#include <inttypes.h>
#include <openssl/evp.h>
#include <stdlib.h>
#include <time.h>

#include "base/units.h"

/* The years 1 to 9999, and 10,000 years. */
#define TIMESTAMP_MIN_S INT64_C(-62135596800)
#define TIMESTAMP_MAX_S INT64_C(253402300799)
#define DURATION_MAX_S INT64_C(315576000000)

enum { NANO_DIGITS = 9 };

static bool take_byte(Span *rest, char wanted)
{
    return rest->length && *rest->data == wanted && span_take(rest, 1).length;
}

static Span take_digits(Span *rest)
{
    size_t count = 0;
    while (count < rest->length && isdigit((unsigned char)rest->data[count]))
        count++;
    return span_take(rest, count);
}

/* Takes exactly so many digits, and then the byte `after` unless that is NUL. */
static bool take_part(Span *rest, size_t digit_count, char after, int *part)
{
    Span digits = take_digits(rest);
    uint64_t value = 0;
    bool ok = digits.length == digit_count && span_to_u64(digits, &value);
    *part = (int)value;
    return ok && (!after || take_byte(rest, after));
}

static bool take_fraction(Span *rest, int32_t *nanos)
{
    *nanos = 0;
    if (!take_byte(rest, '.'))
        return true;
    Span digits = take_digits(rest);
    for (size_t i = 0; i < NANO_DIGITS; i++)
        *nanos = *nanos * 10 + (i < digits.length ? digits.data[i] - '0' : 0);
    return digits.length && digits.length <= NANO_DIGITS;
}

static bool take_zone(Span *rest, int *ahead_s)
{
    *ahead_s = 0;
    if (take_byte(rest, 'Z'))
        return true;
    int sign = take_byte(rest, '+') ? 1 : take_byte(rest, '-') ? -1 : 0, hours, minutes;
    if (!sign || !take_part(rest, 2, ':', &hours) || !take_part(rest, 2, 0, &minutes))
        return false;
    *ahead_s = sign * (hours * 60 + minutes) * 60;
    return hours < 24 && minutes < 60;
}

static bool is_timestamp(ProtoTime time)
{
    return time.seconds >= TIMESTAMP_MIN_S && time.seconds <= TIMESTAMP_MAX_S && time.nanos >= 0 &&
           time.nanos < NS_PER_S;
}

bool well_known_parse_timestamp(Span text, ProtoTime *time)
{
    struct tm typed = {0};
    int ahead_s;
    if (!take_part(&text, 4, '-', &typed.tm_year) || !take_part(&text, 2, '-', &typed.tm_mon) ||
        !take_part(&text, 2, 'T', &typed.tm_mday) || !take_part(&text, 2, ':', &typed.tm_hour) ||
        !take_part(&text, 2, ':', &typed.tm_min) || !take_part(&text, 2, 0, &typed.tm_sec) ||
        !take_fraction(&text, &time->nanos) || !take_zone(&text, &ahead_s) || text.length)
        return false;
    typed.tm_year -= 1900;
    typed.tm_mon -= 1;
    /* timegm carries what is too large into the next unit, so February 30 comes back as March. */
    struct tm carried = typed;
    time->seconds = timegm(&carried) - ahead_s;
    return carried.tm_mon == typed.tm_mon && carried.tm_mday == typed.tm_mday &&
           carried.tm_hour == typed.tm_hour && carried.tm_min == typed.tm_min &&
           is_timestamp(*time);
}

bool well_known_parse_duration(Span text, ProtoTime *time)
{
    int sign = take_byte(&text, '-') ? -1 : 1;
    uint64_t seconds;
    if (!span_to_u64(take_digits(&text), &seconds) || seconds > DURATION_MAX_S ||
        !take_fraction(&text, &time->nanos))
        return false;
    *time = (ProtoTime){sign * (int64_t)seconds, sign * time->nanos};
    return span_equal(text, SPAN("s"));
}

/* With 0, 3, 6 or 9 digits. */
static void put_fraction(Buffer *out, int32_t nanos)
{
    int digits = NANO_DIGITS;
    for (; digits && nanos % 1000 == 0; digits -= 3)
        nanos /= 1000;
    if (digits)
        buffer_printf(out, ".%0*d", digits, nanos);
}

bool well_known_put_timestamp(Buffer *out, ProtoTime time)
{
    struct tm parts;
    if (!is_timestamp(time) || !gmtime_r(&(time_t){time.seconds}, &parts))
        return false;
    buffer_printf(out, "%04d-%02d-%02dT%02d:%02d:%02d", parts.tm_year + 1900, parts.tm_mon + 1,
                  parts.tm_mday, parts.tm_hour, parts.tm_min, parts.tm_sec);
    put_fraction(out, time.nanos);
    buffer_append(out, SPAN("Z"));
    return true;
}

bool well_known_put_duration(Buffer *out, ProtoTime time)
{
    bool is_negative = time.seconds < 0 || time.nanos < 0;
    if (time.seconds < -DURATION_MAX_S || time.seconds > DURATION_MAX_S ||
        time.nanos <= -NS_PER_S || time.nanos >= NS_PER_S ||
        (is_negative && (time.seconds > 0 || time.nanos > 0)))
        return false;
    buffer_printf(out, "%s%jd", is_negative ? "-" : "", imaxabs(time.seconds));
    put_fraction(out, abs(time.nanos));
    buffer_append(out, SPAN("s"));
    return true;
}

void well_known_put_camel_case(Buffer *out, Span path)
{
    buffer_reserve(out, path.length);
    for (size_t i = 0; i < path.length; i++) {
        unsigned char letter = (unsigned char)path.data[i];
        if (letter != '_')
            out->data[out->length++] =
                (char)(i && path.data[i - 1] == '_' ? toupper(letter) : letter);
    }
}

bool well_known_put_snake_case(Buffer *out, Span path)
{
    buffer_reserve(out, 2 * path.length);
    for (size_t i = 0; i < path.length; i++) {
        unsigned char letter = (unsigned char)path.data[i];
        if (letter == '_')
            return false;
        if (isupper(letter))
            out->data[out->length++] = '_';
        out->data[out->length++] = (char)tolower(letter);
    }
    return true;
}

void well_known_put_base64(Buffer *out, Span bytes)
{
    char *room = buffer_reserve(out, (bytes.length + 2) / 3 * 4 + 1);
    out->length += (size_t)EVP_EncodeBlock((unsigned char *)room, (const unsigned char *)bytes.data,
                                           (int)bytes.length);
}

/* The six bits that a character stands for, or -1. */
static int base64_digit(char letter)
{
    if (letter >= 'A' && letter <= 'Z')
        return letter - 'A';
    if (letter >= 'a' && letter <= 'z')
        return letter - 'a' + 26;
    if (letter >= '0' && letter <= '9')
        return letter - '0' + 52;
    return letter == '+' || letter == '-' ? 62 : letter == '/' || letter == '_' ? 63 : -1;
}

/* OpenSSL's decoder knows neither the alphabet for URLs nor text without its padding. */
bool well_known_parse_base64(Span text, Buffer *out)
{
    for (int pads = 0; pads < 2 && text.length && text.data[text.length - 1] == '='; pads++)
        text.length--;
    buffer_reserve(out, text.length);
    uint32_t bits = 0, bit_count = 0;
    for (size_t i = 0; i < text.length; i++) {
        int digit = base64_digit(text.data[i]);
        if (digit < 0)
            return false;
        bits = (bits << 6 | (uint32_t)digit) & 0xffff;
        bit_count += 6;
        if (bit_count >= 8) {
            bit_count -= 8;
            out->data[out->length++] = (char)(bits >> bit_count);
        }
    }
    return text.length % 4 != 1;
}
