#include "base/units.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/span.h"

#define NUMBER_BYTES "0123456789."
#define LIMIT 0x1p62 /* so that every quantity fits an int64_t */

typedef struct {
    const char *suffix;
    double factor;
} Unit;

/* `units` ends with a NULL suffix. */
static bool parse(const char *text, const Unit *units, double *value)
{
    /* strtod alone would also take signs, blanks, hexadecimal, "inf" and "nan". */
    size_t number_length = strspn(text, NUMBER_BYTES);
    char *suffix;
    double number = strtod(text, &suffix);
    bool has_exponent = text[number_length] == 'e' || text[number_length] == 'E';
    if (!number_length || (suffix != text + number_length && !has_exponent) || suffix == text)
        return false;
    suffix += *suffix == ' ' && suffix[1];
    for (; units->suffix; units++) {
        if (strcasecmp(suffix, units->suffix) == 0) {
            *value = number * units->factor;
            return *value < LIMIT;
        }
    }
    return false;
}

bool units_parse_count(const char *text, double *count)
{
    static const Unit UNITS[] = {{"", 1}, {"k", 1e3}, {"M", 1e6}, {"G", 1e9}, {NULL, 0}};
    if (!parse(text, UNITS, count))
        return false;
    /* 1.1k is 1100, not the double next to it. */
    if (fabs(*count - round(*count)) < *count * 1e-15)
        *count = round(*count);
    return true;
}

bool units_parse_size(const char *text, uint64_t *bytes)
{
    static const Unit UNITS[] = {{"", 1},       {"B", 1},        {"k", 1e3},      {"kB", 1e3},
                                 {"KiB", 1024}, {"M", 1e6},      {"MB", 1e6},     {"G", 1e9},
                                 {"GB", 1e9},   {"MiB", 0x1p20}, {"GiB", 0x1p30}, {NULL, 0}};
    double value;
    if (!parse(text, UNITS, &value))
        return false;
    *bytes = (uint64_t)llround(value);
    return true;
}

static bool parse_one_time(const char *text, double *time_ns)
{
    static const Unit UNITS[] = {{"", 1e9},     {"ns", 1},     {"us", 1e3}, {"µs", 1e3},
                                 {"ms", 1e6},   {"s", 1e9},    {"m", 60e9}, {"min", 60e9},
                                 {"h", 3600e9}, {"d", 864e11}, {NULL, 0}};
    return parse(text, UNITS, time_ns);
}

/* Several parts, as in 1h30m. Each needs its unit, since 1h30 could mean minutes or seconds. */
static bool parse_time_parts(const char *text, double *time_ns)
{
    *time_ns = 0;
    do {
        size_t digits = strspn(text, NUMBER_BYTES), letters = strcspn(text + digits, NUMBER_BYTES);
        char *part = span_copy(span_trim((Span){text, digits + letters}));
        double part_ns = 0;
        bool valid = digits && strlen(part) > digits && parse_one_time(part, &part_ns);
        free(part);
        *time_ns += part_ns;
        text += digits + letters;
        if (!valid || *time_ns >= LIMIT)
            return false;
    } while (*text);
    return true;
}

bool units_parse_time(const char *text, int64_t *time_ns)
{
    double value;
    if (!parse_one_time(text, &value) && !parse_time_parts(text, &value))
        return false;
    *time_ns = llround(value);
    return true;
}

bool units_parse_share(const char *text, double *share)
{
    static const Unit UNITS[] = {{"", 1}, {"%", 0.01}, {NULL, 0}};
    return parse(text, UNITS, share);
}

/* Three figures in the largest unit that fits. The smallest unit has no fractions of a whole. */
static Figure scaled(double value, const Unit *units)
{
    const Unit *unit = units;
    while (unit[1].suffix && fabs(value) >= unit[1].factor * 0.9995)
        unit++;
    double shown = value / unit->factor, size = fabs(shown);
    int decimals = size >= 99.95 ? 0 : size >= 9.995 ? 1 : 2;
    if (unit == units && shown == round(shown))
        decimals = 0;
    Figure figure;
    snprintf(figure.text, sizeof figure.text, "%.*f %s", decimals, shown, unit->suffix);
    return figure;
}

Figure units_time(double time_us)
{
    static const Unit UNITS[] = {{"us", 1}, {"ms", 1e3}, {"s", 1e6}, {"h", 3600e6}, {NULL, 0}};
    return scaled(time_us, UNITS);
}

Figure units_size(double bytes)
{
    static const Unit UNITS[] = {{"B", 1},        {"KiB", 0x1p10}, {"MiB", 0x1p20},
                                 {"GiB", 0x1p30}, {"TiB", 0x1p40}, {NULL, 0}};
    return scaled(round(bytes), UNITS);
}

Figure units_count(double count)
{
    Figure figure = {0};
    if (!(fabs(count) >= 100 && fabs(count) < 1e20)) {
        snprintf(figure.text, sizeof figure.text, "%.3g", count);
        return figure;
    }
    char digits[24], *out = figure.text;
    int length = snprintf(digits, sizeof digits, "%.0f", count);
    for (int i = 0; i < length; i++) {
        if (i && digits[i - 1] != '-' && (length - i) % 3 == 0)
            *out++ = ',';
        *out++ = digits[i];
    }
    return figure;
}

Figure units_share(double share)
{
    double percent = 100 * share, to_an_end = fmin(fabs(percent), fabs(100 - percent));
    int decimals = to_an_end == 0 ? 0 : 1;
    while (to_an_end > 0 && to_an_end * pow(10, decimals) < 1 && decimals < 9)
        decimals++;
    Figure figure;
    snprintf(figure.text, sizeof figure.text, "%.*f%%", decimals, percent);
    return figure;
}
