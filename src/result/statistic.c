#include "result/statistic.h"

#include <math.h>
#include <stdlib.h>

#include "base/text.h"

static bool parse_percent(Span digits, double *percent)
{
    char *text = span_copy(digits), *underscore = strchr(text, '_'), *end;
    if (underscore)
        *underscore = '.';
    *percent = strtod(text, &end);
    bool is_number = !*end && strspn(text, "0123456789.") == digits.length;
    free(text);
    return is_number && *percent > 0 && *percent <= 100;
}

/* Takes "METRIC." off the front of the name, if it is there. */
static Metric take_metric(Span *name)
{
    Span rest = *name, prefix = span_cut(&rest, '.');
    for (Metric metric = 0; metric < METRIC_COUNT; metric++) {
        if (span_equal_nocase(prefix, span_of(METRIC_ROWS[metric].name))) {
            *name = rest;
            return metric;
        }
    }
    return METRIC_LATENCY;
}

static bool refuse_name(Span name, Error *error)
{
    error_format(error,
                 "'%.*s' is not max, mean or a percentile such as p99.9, alone or after one of",
                 SPAN_ARGS(name));
    for (Metric metric = 0; metric < METRIC_COUNT; metric++)
        error_format(error, "%s '%s.'", error->text, METRIC_ROWS[metric].name);
    return false;
}

bool statistic_parse(Span name, Statistic *statistic, Error *error)
{
    Span rest = name;
    *statistic = (Statistic){STATISTIC_PERCENTILE, 100, take_metric(&rest)};
    if (span_equal_nocase(rest, SPAN("max")))
        statistic->kind = STATISTIC_MAX;
    else if (span_equal_nocase(rest, SPAN("mean")))
        statistic->kind = STATISTIC_MEAN;
    else if (!span_equal_nocase(span_take(&rest, 1), SPAN("p")) ||
             !parse_percent(rest, &statistic->percent))
        return refuse_name(name, error);
    return true;
}

char *statistic_name(Statistic statistic, const char *entry)
{
    Buffer name = {0};
    if (entry) {
        text_append_printable(&name, span_of(entry));
        buffer_printf(&name, ":");
    }
    if (statistic.metric != METRIC_LATENCY)
        buffer_printf(&name, "%s.", METRIC_ROWS[statistic.metric].name);
    if (statistic.kind == STATISTIC_PERCENTILE)
        buffer_printf(&name, "p%.10g", statistic.percent);
    else
        buffer_printf(&name, "%s", statistic.kind == STATISTIC_MAX ? "max" : "mean");
    return name.data;
}

double statistic_us(Statistic statistic, const Histogram *histogram)
{
    if (statistic.kind == STATISTIC_MEAN)
        return histogram_summary(histogram).mean;
    return histogram_percentile_us(histogram, statistic.percent);
}

uint64_t statistic_allowance(Statistic statistic, uint64_t total)
{
    if (!total || statistic.kind != STATISTIC_PERCENTILE)
        return 0;
    return total - histogram_rank(total, statistic.percent);
}

double statistic_judged_in_us(Statistic statistic, const Counts *counts, const Histogram *histogram)
{
    uint64_t total = counts_total(counts), not_ok = total - counts->outcomes[OUTCOME_OK];
    uint64_t allowance = statistic_allowance(statistic, total);
    if (not_ok > allowance)
        return INFINITY;
    if (statistic.kind == STATISTIC_MEAN)
        return statistic_us(statistic, histogram);
    /* The requests that were not ok use up part of the allowance, and the slowest use the rest. */
    uint64_t above = allowance - not_ok;
    return above < histogram->total ? histogram_at_rank_us(histogram, histogram->total - above)
                                    : NAN;
}

double statistic_judged_us(Statistic statistic, const Tally *tally)
{
    /* Latency alone has a histogram without the requests that were not ok, and that is exact. */
    Metric metric = statistic.metric == METRIC_LATENCY ? METRIC_OK_LATENCY : statistic.metric;
    const Histogram *histogram = &tally->metrics[metric];
    if (!histogram->total && tally->counts.outcomes[OUTCOME_OK])
        return NAN;
    return statistic_judged_in_us(statistic, &tally->counts, histogram);
}

bool statistic_split_clause(const char *text, Clause *clause)
{
    const char *equals = strrchr(text, '=');
    if (!equals)
        return false;
    const char *colon = memrchr(text, ':', (size_t)(equals - text));
    const char *name = colon ? colon + 1 : text;
    clause->entry = span_trim((Span){text, colon ? (size_t)(colon - text) : 0});
    clause->name = span_trim((Span){name, (size_t)(equals - name)});
    clause->value = span_trim(span_of(equals + 1));
    return !colon || clause->entry.length;
}
