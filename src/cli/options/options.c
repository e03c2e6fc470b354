#include "cli/options/options.h"

#include <math.h>
#include <stdio.h>

#include "base/units.h"

/* The place of `word` among words that are joined by `separator`, or -1. */
static int place_among(Span word, const char *words, char separator)
{
    Span rest = span_of(words ? words : "");
    for (int place = 0; rest.length; place++) {
        if (span_equal_nocase(span_cut(&rest, separator), word))
            return place;
    }
    return -1;
}

bool option_is_among(const char *name, const char *names)
{
    return place_among(span_of(name), names, ' ') >= 0;
}

static Figure limit_text(const Option *option, double limit)
{
    Figure figure = option->kind == KIND_SIZE ? units_size(limit) : units_count(limit);
    if (option->kind != KIND_TIME || limit == 0)
        return figure;
    static const struct {
        const char *suffix;
        double ns;
    } UNITS[] = {{"d", 864e11}, {"h", 3600e9}, {"m", 60e9}, {"s", 1e9}, {"ms", 1e6}, {"us", 1e3}};
    size_t unit = 0;
    while (unit + 1 < COUNT_OF(UNITS) && fmod(limit, UNITS[unit].ns) != 0)
        unit++;
    snprintf(figure.text, sizeof figure.text, "%g%s", limit / UNITS[unit].ns, UNITS[unit].suffix);
    return figure;
}

OptionLimits option_limits(const Option *option)
{
    OptionLimits limits = {0};
    if (option->most > 0)
        snprintf(limits.text, sizeof limits.text, "%s to %s",
                 limit_text(option, option->least).text, limit_text(option, option->most).text);
    return limits;
}

static bool store_flag(const Option *option, bool *member, const char *text, Error *error)
{
    bool on = !text || !*text || option_is_among(text, "on true yes 1");
    if (!on && !option_is_among(text, "off false no 0"))
        return error_set(error, "'%s' is neither on nor off", text);
    *member = on == (option->kind == KIND_FLAG);
    return true;
}

static bool store_choice(const Option *option, unsigned *member, const char *text, Error *error)
{
    int place = place_among(span_of(text), option->value, '|');
    if (place < 0)
        return error_set(error, "'%s' is not one of %s", text, option->value);
    *member = (unsigned)place;
    return true;
}

/* Every quantity fits a double: the largest limit is far below 2^53. */
static bool parse_quantity(OptionKind kind, const char *text, double *value, Error *error)
{
    int64_t time_ns = 0;
    uint64_t bytes = 0;
    switch (kind) {
    case KIND_COUNT:
        return (units_parse_count(text, value) && *value == floor(*value)) ||
               error_set(error, "'%s' is not a whole number, such as 100 or 50k", text);
    case KIND_SIZE:
        if (!units_parse_size(text, &bytes))
            return error_set(error, "'%s' is not a size, such as 512, 10KiB or 1M", text);
        *value = (double)bytes;
        return true;
    case KIND_TIME:
        if (!units_parse_time(text, &time_ns))
            return error_set(error, "'%s' is not a time, such as 500ms, 10s or 1h30m", text);
        *value = (double)time_ns;
        return true;
    case KIND_SHARE:
        return units_parse_share(text, value) ||
               error_set(error, "'%s' is not a share, such as 0.01 or 1%%", text);
    default:
        return units_parse_count(text, value) ||
               error_set(error, "'%s' is not a number, such as 0.5, 100 or 50k", text);
    }
}

static bool store_quantity(const Option *option, void *member, const char *text, Error *error)
{
    double value = 0;
    if (!parse_quantity(option->kind, text, &value, error))
        return false;
    if (option->most > 0 && (value < option->least || value > option->most))
        return error_set(error, "%s is outside the limits of %s", text, option_limits(option).text);
    if (option->kind == KIND_COUNT || option->kind == KIND_SIZE)
        *(uint64_t *)member = (uint64_t)value;
    else if (option->kind == KIND_TIME)
        *(int64_t *)member = (int64_t)value;
    else
        *(double *)member = value;
    return true;
}

static bool store(const Option *option, void *member, const char *text, Error *error)
{
    if (option->kind == KIND_FLAG || option->kind == KIND_UNFLAG)
        return store_flag(option, member, text, error);
    if (option->value && (!text || (!*text && option->kind != KIND_TEXT)))
        return error_set(error, "a value is needed (%s)", option->value);
    switch (option->kind) {
    case KIND_TEXT:
    case KIND_INPUT:
    case KIND_OUTPUT:
        *(const char **)member = text;
        return true;
    case KIND_LIST:
        return true;
    case KIND_CHOICE:
        return store_choice(option, member, text ? text : "", error);
    case KIND_CUSTOM:
        return option->parse(member, text, error);
    default:
        return store_quantity(option, member, text, error);
    }
}

bool option_store(const Option *option, void *values, const char *text, Error *error)
{
    return store(option, (char *)values + option->offset, text, error) ||
           error_set(error, "--%s: %s", option->name, error->text);
}
