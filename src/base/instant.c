#include "base/instant.h"

#include <ctype.h>
#include <stdio.h>
#include <time.h>

#include "base/span.h"
#include "base/units.h"

#define MAX_UNIX_S INT64_C(9000000000) /* still fits as nanoseconds */

/* Takes ".25", if that comes next. */
static void take_fraction(const char **text, Instant *instant)
{
    instant->fraction_ns = 0;
    instant->has_fraction = **text == '.' && isdigit((unsigned char)(*text)[1]);
    if (!instant->has_fraction)
        return;
    for (int64_t place_ns = NS_PER_S / 10; isdigit((unsigned char)*++*text); place_ns /= 10)
        instant->fraction_ns += (**text - '0') * place_ns;
}

static bool parse_unix_time(const char *text, Instant *instant)
{
    uint64_t whole = 0;
    Span digits = {text, strspn(text, "0123456789")};
    text += digits.length;
    take_fraction(&text, instant);
    bool valid = !*text && span_to_u64(digits, &whole);
    instant->seconds = whole < INT64_MAX ? (int64_t)whole : INT64_MAX;
    return valid;
}

/* A date in strptime's format, one of `separators`, the time of day, and a zone. */
static bool parse_date_and_time(const char *text, const char *date_format, const char *separators,
                                bool needs_zone, Instant *instant)
{
    struct tm time = {0}, zone = {0};
    text = strptime(text, date_format, &time);
    if (!text || !*text || !strchr(separators, *text))
        return false;
    text = strptime(text + 1, "%H:%M:%S", &time);
    if (!text)
        return false;
    take_fraction(&text, instant);
    if (*text || needs_zone)
        text = strptime(strcmp(text, "z") == 0 ? "Z" : text, "%z", &zone);
    int day = time.tm_mday;
    instant->seconds = timegm(&time) - zone.tm_gmtoff;
    return text && !*text && time.tm_mday == day; /* timegm turns 30 February into March */
}

bool instant_parse(const char *text, Instant *instant)
{
    return parse_unix_time(text, instant) ||
           parse_date_and_time(text, "%Y-%m-%d", "Tt ", true, instant);
}

bool instant_parse_common_log(const char *text, Instant *instant)
{
    return parse_date_and_time(text, "%d/%b/%Y", ": ", false, instant);
}

bool instant_to_unix_ns(Instant instant, int64_t *unix_ns)
{
    if (instant.seconds <= 0 || instant.seconds > MAX_UNIX_S)
        return false;
    *unix_ns = instant.seconds * NS_PER_S + instant.fraction_ns;
    return true;
}

InstantText instant_text(int64_t unix_ns)
{
    InstantText out;
    struct tm parts;
    gmtime_r(&(time_t){unix_ns / NS_PER_S}, &parts);
    size_t length = strftime(out.text, sizeof out.text, "%Y-%m-%dT%H:%M:%S", &parts);
    snprintf(out.text + length, sizeof out.text - length, ".%06uZ",
             (unsigned)(unix_ns % NS_PER_S / NS_PER_US));
    return out;
}
