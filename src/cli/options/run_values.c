#include "cli/options/run_values.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/instant.h"
#include "cli/options/rates.h"
#include "cli/options/scheduler.h"
#include "load/plan.h"

/* The largest whole number that every reader of JSON keeps exactly. */
#define MAX_SEED ((UINT64_C(1) << 53) - 1)

bool run_value_rate(void *rate, const char *text, Error *error)
{
    RateOption parsed = {.set = true};
    if (!rates_parse(text, &parsed.start, &parsed.end, error))
        return false;
    if (parsed.start == 0 && parsed.end == 0)
        return error_set(
            error, "%s is outside the limits of %g to %s a second; --closed runs without a rate",
            text, PLAN_MIN_RATE, units_count(PLAN_MAX_RATE).text);
    *(RateOption *)rate = parsed;
    return true;
}

bool run_value_shard(void *shard, const char *text, Error *error)
{
    Span rest = span_of(text), first = span_cut(&rest, '/');
    uint64_t index = 0, count = 0;
    bool automatic = span_equal_nocase(first, SPAN("auto"));
    bool counted = span_to_u64(rest, &count) && count > 0;
    if (automatic ? strchr(text, '/') && !counted : !counted || !span_to_u64(first, &index))
        return error_set(error, "'%s' is not I/N, such as 0/4, or auto", text);
    if (automatic && !scheduler_find_shard(&index, &count, error))
        return false;
    if (count > PLAN_MAX_SHARDS)
        return error_set(error, "the limit is %s shards", units_count(PLAN_MAX_SHARDS).text);
    if (index >= count)
        return error_set(error, "there is no shard %lu of %lu: they count from 0 to %lu", index,
                         count, count - 1);
    *(ShardOption *)shard = (ShardOption){(uint32_t)index, (uint32_t)count};
    return true;
}

bool run_value_instant(void *unix_ns, const char *text, Error *error)
{
    Instant instant;
    if (!instant_parse(text, &instant))
        return error_set(error,
                         "'%s' is neither Unix seconds nor RFC 3339 with a zone, such as "
                         "2030-01-31T12:00:00Z",
                         text);
    if (!instant_to_unix_ns(instant, unix_ns))
        return error_set(error, "%s is not in this age: Unix time is given in seconds", text);
    return true;
}

bool run_value_seed(void *seed, const char *text, Error *error)
{
    uint64_t value = 0;
    if (!span_to_u64(span_of(text), &value) || value > MAX_SEED)
        return error_set(error, "'%s' is not a whole number from 0 to %lu", text, MAX_SEED);
    *(SeedOption *)seed = (SeedOption){true, value};
    return true;
}

bool run_value_json(void *format, const char *text, Error *error)
{
    if (text && *text && !option_is_among(text, "on true yes 1"))
        return error_set(error, "it takes no value; --format chooses another format");
    *(ReportFormat *)format = FORMAT_JSON;
    return true;
}

/* Copies one word to `*out`. Returns what follows it, or NULL with an error. */
static const char *take_word(const char *text, char **out, Error *error)
{
    char quote = 0;
    for (; *text && (quote || !isspace((unsigned char)*text)); text++) {
        bool escapes =
            *text == '\\' && text[1] && quote != '\'' && (!quote || strchr("\"\\$`", text[1]));
        if (escapes) {
            *(*out)++ = *++text;
        } else if (*text == quote) {
            quote = 0;
        } else if (!quote && (*text == '\'' || *text == '"')) {
            quote = *text;
        } else if (!quote && strchr("|&;<>", *text)) {
            error_format(error, "no shell reads the '%c': quote it, or start with sh -c", *text);
            return NULL;
        } else {
            *(*out)++ = *text;
        }
    }
    *(*out)++ = '\0';
    if (quote)
        error_format(error, "a %c is never closed", quote);
    return quote ? NULL : text;
}

char **run_value_words(const char *command, Error *error)
{
    size_t length = strlen(command), most_words = length / 2 + 2, count = 0;
    char **words = memory_new(1, most_words * sizeof(char *) + length + 1);
    char *out = (char *)(words + most_words);
    while (command && *(command += strspn(command, " \t\n\v\f\r"))) {
        words[count++] = out;
        command = take_word(command, &out, error);
    }
    if (command && count)
        return words;
    if (command)
        error_format(error, "the command is empty");
    free(words);
    return NULL;
}

bool run_value_log_filter(void *member, const char *text, Error *error)
{
    LogFilter *filter = member;
    Span rest = span_of(text);
    do {
        Span time = span_trim(span_cut(&rest, ',')), word = time;
        bool is_slower = span_equal_nocase(span_cut(&time, '='), SPAN("slower"));
        char *typed = span_copy(time);
        is_slower = is_slower && units_parse_time(typed, &filter->slower_ns);
        free(typed);
        if (!is_slower && !span_equal_nocase(word, SPAN("failed")))
            return error_set(error, "'%.*s' is neither failed nor slower=T, such as slower=250ms",
                             SPAN_ARGS(word));
        *(is_slower ? &filter->slower : &filter->failed) = true;
    } while (rest.length);
    return true;
}
