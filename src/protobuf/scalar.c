#include "protobuf/scalar.h"

#include <ctype.h>
#include <float.h>
#include <math.h>
#include <openssl/asn1.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/bounds.h"

enum { NUMBER_MAX_BYTES = 400, DIGITS_MAX = 20 };

/* Copies a decimal number for strtod, which would also take hexadecimal, "inf" and blanks. */
static bool copy_decimal(Span text, char copy[static NUMBER_MAX_BYTES])
{
    if (!text.length || text.length >= NUMBER_MAX_BYTES)
        return false;
    *(char *)mempcpy(copy, text.data, text.length) = '\0';
    return strspn(copy, "0123456789+-.eE") == text.length;
}

/* "1e3" and "5.0" are integers too. A long double holds every 64-bit integer exactly. */
static bool parse_magnitude(Span text, long double *magnitude)
{
    uint64_t plain;
    if (span_to_u64(text, &plain)) {
        *magnitude = plain;
        return true;
    }
    char copy[NUMBER_MAX_BYTES], *end;
    if (!copy_decimal(text, copy) || !isdigit((unsigned char)*copy))
        return false;
    *magnitude = strtold(copy, &end);
    return !*end && *magnitude == truncl(*magnitude);
}

bool scalar_parse_integer(Span text, ProtoKind kind, uint64_t *bits, Error *error)
{
    const ProtoKindFacts *facts = &PROTO_KINDS[kind];
    bool is_negative = span_take(&text, span_starts_with(text, SPAN("-"))).length;
    long double magnitude;
    if (!parse_magnitude(text, &magnitude))
        return error_set(error, ": expected a whole number (%s)", facts->name);
    uint64_t most = UINT64_MAX >> (64 - facts->integer_bits + facts->is_signed);
    if (is_negative)
        most = facts->is_signed ? most + 1 : 0;
    if (magnitude > most)
        return error_set(error, ": the number is outside the range of %s", facts->name);
    *bits = is_negative ? 0 - (uint64_t)magnitude : (uint64_t)magnitude;
    if (facts->is_zigzag)
        *bits = *bits << 1 ^ (0 - (*bits >> 63));
    return true;
}

bool scalar_parse_real(Span text, ProtoKind kind, uint64_t *bits, Error *error)
{
    double value = span_equal(text, SPAN("NaN"))         ? NAN
                   : span_equal(text, SPAN("Infinity"))  ? INFINITY
                   : span_equal(text, SPAN("-Infinity")) ? -INFINITY
                                                         : 0;
    if (value == 0) {
        char copy[NUMBER_MAX_BYTES], *end = NULL;
        if (copy_decimal(text, copy))
            value = strtod(copy, &end);
        if (!end || *end)
            return error_set(error, ": expected a number (%s)", PROTO_KINDS[kind].name);
        if (kind == PROTO_FLOAT ? isinf((float)value) : isinf(value))
            return error_set(error, ": the number is outside the range of %s",
                             PROTO_KINDS[kind].name);
    }
    uint32_t narrow_bits;
    memcpy(&narrow_bits, &(float){(float)value}, sizeof narrow_bits);
    memcpy(bits, &value, sizeof *bits);
    if (kind == PROTO_FLOAT)
        *bits = narrow_bits;
    return true;
}

uint64_t scalar_integer_of(ProtoKind kind, uint64_t bits)
{
    const ProtoKindFacts *facts = &PROTO_KINDS[kind];
    if (kind == PROTO_BOOL)
        return bits != 0;
    if (facts->integer_bits == 32)
        bits = facts->is_signed && !facts->is_zigzag ? (uint64_t)(int32_t)bits : (uint32_t)bits;
    return facts->is_zigzag ? bits >> 1 ^ (0 - (bits & 1)) : bits;
}

void scalar_put_integer(Buffer *json, ProtoKind kind, uint64_t bits)
{
    uint64_t value = scalar_integer_of(kind, bits);
    if (kind == PROTO_BOOL) {
        buffer_append(json, value ? SPAN("true") : SPAN("false"));
        return;
    }
    bool is_negative = PROTO_KINDS[kind].is_signed && (int64_t)value < 0;
    char text[DIGITS_MAX + 1], *end = text + sizeof text, *start = end;
    for (uint64_t left = is_negative ? 0 - value : value; left || start == end; left /= 10)
        *--start = (char)('0' + left % 10);
    if (is_negative)
        *--start = '-';
    buffer_append(json, (Span){start, (size_t)(end - start)});
}

void scalar_put_real(Buffer *json, ProtoKind kind, uint64_t bits)
{
    bool is_narrow = kind == PROTO_FLOAT;
    float narrow;
    double value;
    memcpy(&narrow, &(uint32_t){(uint32_t)bits}, sizeof narrow);
    memcpy(&value, &bits, sizeof value);
    if (is_narrow)
        value = narrow;
    if (!isfinite(value)) {
        scalar_put_string(json, span_of(isnan(value) ? "NaN"
                                        : value < 0  ? "-Infinity"
                                                     : "Infinity"));
        return;
    }
    char text[40];
    for (int digits = is_narrow ? FLT_DIG : DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, value);
        double back = strtod(text, NULL);
        if (is_narrow ? (float)back == narrow : back == value)
            break;
    }
    buffer_append(json, span_of(text));
}

bool scalar_is_utf8(Span text)
{
    for (size_t i = 0; i < text.length; i++) {
        const unsigned char *at = (const unsigned char *)text.data + i;
        if (*at < 0x80)
            continue;
        unsigned long point = 0;
        int length = UTF8_getc(at, (int)min_u64(text.length - i, 4), &point);
        if (length <= 0 || point > 0x10ffff || (point >= 0xd800 && point <= 0xdfff))
            return false;
        i += (size_t)length - 1;
    }
    return true;
}

void scalar_put_string(Buffer *json, Span text)
{
    static const char MEANINGS[] = "\b\f\n\r\t\"\\", LETTERS[] = "bfnrt\"\\";
    buffer_append(json, SPAN("\""));
    while (text.length) {
        size_t plain = 0;
        while (plain < text.length && (unsigned char)text.data[plain] >= ' ' &&
               text.data[plain] != '"' && text.data[plain] != '\\')
            plain++;
        buffer_append(json, span_take(&text, plain));
        if (!text.length)
            break;
        char special = *span_take(&text, 1).data;
        const char *meaning = special ? strchr(MEANINGS, special) : NULL;
        if (meaning)
            buffer_append(json, (Span){(const char[]){'\\', LETTERS[meaning - MEANINGS]}, 2});
        else
            buffer_printf(json, "\\u%04x", special);
    }
    buffer_append(json, SPAN("\""));
}
