#include "cli/options/rates.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "load/plan.h"

/* A shorter stage is over before a thread is sure to have woken. */
#define MIN_STAGE_NS NS_PER_MS

/* One end of a rate, such as 500 or 600/m. `*period_s` stays as it is without a unit. */
static bool parse_rate_end(Span text, double *count, double *period_s)
{
    bool has_unit = text.length && memchr(text.data, '/', text.length);
    char *number = span_copy(span_cut(&text, '/'));
    bool unit_has_number = text.length && isdigit((unsigned char)text.data[0]);
    char *period = memory_printf("%s%.*s", unit_has_number ? "" : "1", SPAN_ARGS(text));
    int64_t period_ns = 0;
    /* A time without letters would be seconds, but 1/4 reads as a fraction or a shard. */
    bool valid = units_parse_count(number, count) &&
                 (!has_unit || (isalpha((unsigned char)period[strlen(period) - 1]) &&
                                units_parse_time(period, &period_ns) && period_ns > 0));
    if (valid && has_unit)
        *period_s = (double)period_ns / NS_PER_S;
    free(period);
    free(number);
    return valid;
}

bool rates_parse(const char *text, double *start, double *end, Error *error)
{
    Span rest = span_of(text), first = span_cut(&rest, ':');
    double start_period_s = 0, end_period_s = 0;
    if (!parse_rate_end(first, start, &start_period_s) ||
        !parse_rate_end(strchr(text, ':') ? rest : first, end, &end_period_s))
        return error_set(error, "'%s' is not a rate, such as 500, 50k, 600/m or 100:5k", text);
    /* A unit on one end of a ramp holds for both, as in 60:600/m. */
    double either_s = start_period_s > 0 ? start_period_s : end_period_s > 0 ? end_period_s : 1;
    *start /= either_s;
    *end /= end_period_s > 0 ? end_period_s : either_s;
    double highest = fmax(*start, *end);
    if (highest > PLAN_MAX_RATE || (highest > 0 && highest < PLAN_MIN_RATE))
        return error_set(error, "%s is outside the limits of %g to %s a second", text,
                         PLAN_MIN_RATE, units_count(PLAN_MAX_RATE).text);
    return true;
}

static bool parse_stage(Span text, Stage *stage, Error *error)
{
    Span rest = text;
    char *time = span_copy(span_trim(span_cut(&rest, '@'))), *rate = span_copy(span_trim(rest));
    bool valid;
    if (!*rate)
        valid = error_set(
            error, "'%.*s' is not TIME@RATE, such as 1m@100, where RATE may be a ramp, 100:800",
            SPAN_ARGS(text));
    else if (!units_parse_time(time, &stage->duration_ns) || stage->duration_ns < MIN_STAGE_NS)
        valid = error_set(error, "'%s' is not a time of at least 1ms, such as 30s or 2m", time);
    else
        valid = rates_parse(rate, &stage->rate_start, &stage->rate_end, error);
    free(rate);
    free(time);
    return valid;
}

bool rates_parse_stages(void *stages, const char *text, Error *error)
{
    Stages parsed = {0};
    int64_t left_ns = PLAN_MAX_TIME_NS;
    for (const char *next = text; next; parsed.count++) {
        if (parsed.count == STAGES_MAX)
            return error_set(error, "there are more than %d stages", STAGES_MAX);
        Stage *stage = &parsed.items[parsed.count];
        const char *end = strchrnul(next, ',');
        if (!parse_stage(span_trim((Span){next, (size_t)(end - next)}), stage, error))
            return error_set(error, "stage %u: %s", parsed.count + 1, error->text);
        if (stage->duration_ns > left_ns)
            return error_set(error, "the stages last longer than 30 days");
        left_ns -= stage->duration_ns;
        next = *end ? end + 1 : NULL;
    }
    if (stages_top_rate(parsed.items, parsed.count) == 0)
        return error_set(error, "every stage has a rate of 0");
    *(Stages *)stages = parsed;
    return true;
}
