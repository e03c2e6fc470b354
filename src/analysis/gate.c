#include "analysis/gate.h"

#include <math.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/text.h"
#include "base/units.h"

static void add(Gates *gates, Gate gate)
{
    gates->items = memory_resize(gates->items, gates->count + 1, sizeof gate);
    gates->items[gates->count++] = gate;
}

void gates_add_p99(Gates *gates, int64_t limit_ns)
{
    add(gates, (Gate){GATE_LATENCY, STATISTIC_AT(99), .limit = (double)limit_ns / 1e3});
}

/* A result's names are printable, so a gate's must be to match. */
static char *entry_of(Span name)
{
    return name.length ? text_printable(name) : NULL;
}

bool gates_add_max_error_rate(Gates *gates, const char *text, Error *error)
{
    const char *colon = strrchr(text, ':');
    Span entry = span_trim((Span){text, colon ? (size_t)(colon - text) : 0});
    char *value = span_copy(span_trim(span_of(colon ? colon + 1 : text)));
    double share;
    bool is_share = units_parse_share(value, &share) && share <= 1;
    free(value);
    if (!is_share || (colon && !entry.length))
        return error_set(error, "'%s' is not a share from 0 to 1, such as 0.01, 1%% or ENTRY:1%%",
                         text);
    add(gates, (Gate){GATE_ERROR_RATE, .entry = entry_of(entry), .limit = share});
    return true;
}

void gates_add_min_rate_ratio(Gates *gates, double ratio)
{
    add(gates, (Gate){GATE_RATE_RATIO, .limit = ratio});
}

bool gates_add_slo(Gates *gates, const char *text, Error *error)
{
    Clause clause;
    Statistic statistic;
    if (!statistic_split_clause(text, &clause))
        return error_set(error, "'%s' is not like p50=2ms or ENTRY:p99=20ms", text);
    if (!statistic_parse(clause.name, &statistic, error))
        return false;
    int64_t limit_ns;
    char *value = span_copy(clause.value);
    bool is_time = units_parse_time(value, &limit_ns) && limit_ns > 0;
    free(value);
    if (!is_time)
        return error_set(error, "'%.*s' is not a time above 0, such as 20ms",
                         SPAN_ARGS(clause.value));
    add(gates, (Gate){GATE_LATENCY, statistic, entry_of(clause.entry), (double)limit_ns / 1e3});
    return true;
}

int64_t gates_longest_limit_ns(const Gates *gates)
{
    double longest_us = 0;
    for (unsigned i = 0; i < gates->count; i++)
        if (gates->items[i].kind == GATE_LATENCY)
            longest_us = fmax(longest_us, gates->items[i].limit);
    return llround(longest_us * NS_PER_US);
}

bool gates_check_entries(const Gates *gates, const char *const *names, size_t count, Error *error)
{
    for (unsigned g = 0; g < gates->count; g++) {
        const Gate *gate = &gates->items[g];
        bool known = !gate->entry;
        for (size_t i = 0; i < count && !known; i++)
            known = strcmp(names[i], gate->entry) == 0;
        if (known)
            continue;
        error_format(error, "%s names the entry '%s', but %s",
                     gate->kind == GATE_LATENCY ? "--slo" : "--max-error-rate", gate->entry,
                     count ? "the entries are" : "this run has no entries");
        for (size_t i = 0; i < count; i++)
            error_format(error, "%s%s '%s'", error->text, i ? "," : "", names[i]);
        return false;
    }
    return true;
}

void gates_free(Gates *gates)
{
    for (unsigned i = 0; i < gates->count; i++)
        free(gates->items[i].entry);
    free(gates->items);
    *gates = (Gates){0};
}

const Tally *gate_tally(const Result *result, const char *entry)
{
    static const Tally NOTHING;
    for (unsigned i = 0; entry && i < result->entry_count; i++)
        if (strcmp(result->entries[i].name, entry) == 0)
            return &result->entries[i].tally;
    return entry ? &NOTHING : &result->tally;
}

static GateCheck unmeasured(char *name, double limit)
{
    return (GateCheck){name, false, limit, NAN, .detail = memory_printf("%s has no data", name)};
}

static GateCheck check_latency(const Gate *gate, const Result *result)
{
    const Tally *tally = gate_tally(result, gate->entry);
    char *name = statistic_name(gate->statistic, gate->entry);
    double value_us = statistic_judged_us(gate->statistic, tally);
    if (isnan(value_us))
        return unmeasured(name, gate->limit);
    GateCheck check = {.name = name, .passed = value_us <= gate->limit, .limit = gate->limit};
    check.value = isinf(value_us) ? NAN : value_us;
    if (isinf(value_us))
        check.detail = memory_printf(
            "%s is over %s: %s of requests were not ok, which counts as too slow", name,
            units_time(gate->limit).text, units_share(counts_error_rate(&tally->counts)).text);
    else
        check.detail =
            memory_printf("%s is %s, %s %s", name, units_time(value_us).text,
                          check.passed ? "within" : "over", units_time(gate->limit).text);
    return check;
}

static GateCheck check_share(const Gate *gate, const Result *result)
{
    bool is_ceiling = gate->kind == GATE_ERROR_RATE;
    double value = is_ceiling ? counts_error_rate(&gate_tally(result, gate->entry)->counts)
                              : result->rate_ratio;
    const char *entry = gate->entry ? gate->entry : "", *colon = gate->entry ? ":" : "";
    char *name = memory_printf("%s%s%s", entry, colon, is_ceiling ? "error_rate" : "rate_ratio");
    if (isnan(value) || !result->scheduled)
        return unmeasured(name, gate->limit);
    bool passed = (is_ceiling ? value - gate->limit : gate->limit - value) <= GATE_ROUNDING;
    const char *relation = is_ceiling ? passed ? "within" : "over" : passed ? "at least" : "below";
    char *detail =
        memory_printf("%s%s%s is %s, %s %s", entry, colon, is_ceiling ? "error rate" : "rate ratio",
                      units_share(value).text, relation, units_share(gate->limit).text);
    return (GateCheck){name, passed, gate->limit, value, .detail = detail};
}

GateReport gates_judge(const Gates *gates, const Result *result)
{
    if (!gates->count)
        return (GateReport){0};
    GateReport report = {memory_new(gates->count + 1, sizeof(GateCheck)), gates->count + 1};
    for (unsigned i = 0; i < gates->count; i++) {
        const Gate *gate = &gates->items[i];
        report.checks[i] =
            gate->kind == GATE_LATENCY ? check_latency(gate, result) : check_share(gate, result);
    }
    bool valid = result->verdict.valid;
    report.checks[gates->count] =
        (GateCheck){span_copy(SPAN("valid")), valid, NAN, NAN,
                    .detail = memory_printf("the run is %svalid", valid ? "" : "not ")};
    return report;
}

const GateCheck *gate_report_failure(const GateReport *report)
{
    for (unsigned i = 0; i < report->count; i++)
        if (!report->checks[i].passed)
            return &report->checks[i];
    return NULL;
}

void gate_report_free(GateReport *report)
{
    for (unsigned i = 0; i < report->count; i++) {
        free(report->checks[i].name);
        free(report->checks[i].detail);
    }
    free(report->checks);
    *report = (GateReport){0};
}
