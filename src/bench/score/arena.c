#include "bench/score/arena.h"

#include <math.h>
#include <stdlib.h>

#include "analysis/verdict.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/units.h"

/* The rates of HttpArena's profiles, for rows that do not give their own. */
static double known_rate(const char *profile)
{
    static const struct {
        const char *profile;
        double rate;
    } KNOWN[] = {{"latency-1m", 1e6}, {"latency-10k", 10e3}, {"echo-10k", 50e3}};
    for (size_t i = 0; i < COUNT_OF(KNOWN); i++)
        if (strcmp(profile, KNOWN[i].profile) == 0)
            return KNOWN[i].rate;
    return NAN;
}

static Span split_key(const char *key, double *connections)
{
    const char *dash = strrchr(key, '-');
    uint64_t count;
    bool has_count = dash && span_to_u64(span_of(dash + 1), &count);
    *connections = has_count ? (double)count : NAN;
    return has_count ? (Span){key, (size_t)(dash - key)} : span_of(key);
}

char *arena_profile_of_key(const char *key)
{
    Span profile = split_key(key, &(double){0});
    return text_printable(span_equal(profile, SPAN("8gbit")) ? SPAN("echo-10k") : profile);
}

/* A failed measurement is published as 0, null or nothing, and each reads as NAN. */
static bool read_number(const json_t *row, const char *key, double *number, Error *error)
{
    const json_t *value = json_object_get(row, key);
    *number = json_number_value(value) > 0 ? json_number_value(value) : NAN;
    return !value || json_is_null(value) ||
           (json_is_number(value) && json_number_value(value) >= 0) ||
           error_set(error, "%s is not a number of 0 or more", key);
}

static bool read_time_us(const json_t *row, const char *key, double *time_us, Error *error)
{
    const json_t *value = json_object_get(row, key);
    const char *text = json_string_value(value);
    *time_us = NAN;
    if (!value || json_is_null(value) || (text && !*text))
        return true;
    int64_t time_ns;
    /* A bare number could be in any unit. */
    if (!text || !text[strspn(text, "0123456789. ")] || !units_parse_time(text, &time_ns))
        return error_set(error, "%s is not a time such as \"166.0us\" or \"1.5ms\"", key);
    if (time_ns > 0)
        *time_us = (double)time_ns / NS_PER_US;
    return true;
}

static double read_memory_bytes(const json_t *row)
{
    const char *text = json_string_value(json_object_get(row, "memory"));
    uint64_t bytes;
    return text && units_parse_size(text, &bytes) && bytes ? (double)bytes : NAN;
}

/* A row's `rps` and latencies cover responses of every status. Only a 2xx is ok. */
static bool read_statuses(const json_t *row, Counts *counts, Error *error)
{
    static const char *const KEYS[] = {"status_2xx", "status_3xx", "status_4xx", "status_5xx"};
    for (size_t i = 0; i < COUNT_OF(KEYS); i++) {
        double count;
        if (!read_number(row, KEYS[i], &count, error))
            return false;
        counts->outcomes[i == 0 ? OUTCOME_OK : OUTCOME_BAD_RESPONSE] +=
            isnan(count) ? 0 : (uint64_t)fmin(count, (double)SCORE_MAX_COUNT);
    }
    return true;
}

static bool read_row(const json_t *row, double usual_rate, Figures *figures, Error *error)
{
    if (!json_object_get(row, "rps"))
        return error_set(error, "rps is missing");
    double *value_us = figures->value_us;
    Counts counts = {0};
    if (!read_statuses(row, &counts, error) || !read_number(row, "rps", &figures->ok_rate, error) ||
        !read_number(row, "target_rate", &figures->offered_rate, error) ||
        !read_number(row, "rate_ratio", &figures->rate_ratio, error) ||
        !read_number(row, "cpu_per_req_us", &value_us[TERM_CPU], error) ||
        !read_time_us(row, "p99_latency", &value_us[TERM_P99], error) ||
        !read_time_us(row, "p99_9_latency", &value_us[TERM_P99_9], error) ||
        !read_time_us(row, "avg_latency", &value_us[TERM_MEAN], error))
        return false;
    if (isnan(figures->offered_rate))
        figures->offered_rate = usual_rate;
    if (isnan(figures->offered_rate))
        return error_set(error, "target_rate is missing");
    double answered_share = figures->ok_rate / figures->offered_rate;
    if (isnan(figures->rate_ratio))
        figures->rate_ratio = answered_share > 1 ? 1 : answered_share;
    figures->memory_bytes = read_memory_bytes(row);
    figures->ok_rate *= 1 - fmax(0, counts_error_rate(&counts));
    figures_count_failures(figures, &counts, &(Histogram){0});
    if (!(answered_share >= VERDICT_VALID_SHARE && figures->rate_ratio >= VERDICT_VALID_SHARE))
        figures->flag = FLAG_MISSED_RATE;
    else if (figures->ok_rate < VERDICT_VALID_SHARE * figures->offered_rate)
        figures->flag = FLAG_ERRORS;
    return true;
}

bool arena_add_rows(Entrants *entrants, const char *path, json_t *root, Error *error)
{
    const char *name = json_string_value(json_object_get(root, "framework")), *key;
    json_t *rows = json_object_get(root, "results"), *row;
    if (!name || !*name || !json_is_object(rows))
        return error_set(error, "%s: an HttpArena file has a \"framework\" name and \"results\"",
                         path);
    json_object_foreach(rows, key, row)
    {
        char *profile = arena_profile_of_key(key);
        double usual_rate = known_rate(profile);
        if (isnan(usual_rate) && !json_object_get(row, "rate_ratio")) {
            free(profile);
            continue;
        }
        Entrant *entrant = entrants_add(entrants, name, path);
        entrant->published = true;
        entrant->profile = profile;
        split_key(key, &entrant->connections);
        Error fault;
        if (!read_row(row, usual_rate, &entrant->figures, &fault))
            entrant->fault = memory_printf("%s: in %s, %s", path, key, fault.text);
    }
    return true;
}
