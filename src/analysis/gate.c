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
    add(gates, (Gate){GATE_LATENCY, {STATISTIC_PERCENTILE, 99}, .limit = (double)limit_ns / 1e3});
}

void gates_add_max_error_rate(Gates *gates, double share)
{
    add(gates, (Gate){GATE_ERROR_RATE, .limit = share});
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
    if (!statistic_parse(clause.name, &statistic))
        return error_set(error, "'%.*s' is not max, mean or a percentile such as p50 or p99.9",
                         SPAN_ARGS(clause.name));
    int64_t limit_ns;
    char *value = span_copy(clause.value);
    bool is_time = units_parse_time(value, &limit_ns) && limit_ns > 0;
    free(value);
    if (!is_time)
        return error_set(error, "'%.*s' is not a time above 0, such as 20ms",
                         SPAN_ARGS(clause.value));
    /* A result's names are printable, so this one must be to match. */
    char *entry = clause.entry.length ? text_printable(clause.entry) : NULL;
    add(gates, (Gate){GATE_LATENCY, statistic, entry, (double)limit_ns / 1e3});
    return true;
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
        error_format(error, "--slo names the entry '%s', but %s", gate->entry,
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

uint64_t gate_allowance(const Gate *gate, uint64_t total)
{
    if (!total || gate->statistic.kind != STATISTIC_PERCENTILE)
        return 0;
    return total - histogram_rank(total, gate->statistic.percent);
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
    return (GateCheck){name, false, limit, NAN, memory_printf("%s has no data", name)};
}

/* Requests that were not ok rank above every ok one, however quickly they failed. */
static GateCheck check_latency(const Gate *gate, const Result *result)
{
    const Tally *tally = gate_tally(result, gate->entry);
    uint64_t total = counts_total(&tally->counts), allowance = gate_allowance(gate, total);
    uint64_t not_ok = total - tally->counts.outcomes[OUTCOME_OK];
    GateCheck check = {statistic_name(gate->statistic, gate->entry), false, gate->limit, NAN, NULL};
    if (!total)
        return unmeasured(check.name, gate->limit);
    if (not_ok > allowance) {
        check.detail = memory_printf(
            "%s is over %s: %s of requests were not ok, which counts as too slow", check.name,
            units_time(gate->limit).text, units_share(counts_error_rate(&tally->counts)).text);
        return check;
    }
    check.value = gate->statistic.kind == STATISTIC_MEAN
                      ? statistic_us(gate->statistic, &tally->ok_latency)
                      : histogram_at_rank_us(&tally->ok_latency, total - allowance);
    check.passed = check.value <= gate->limit;
    check.detail = memory_printf("%s is %s, %s %s", check.name, units_time(check.value).text,
                                 check.passed ? "within" : "over", units_time(gate->limit).text);
    return check;
}

static GateCheck check_share(const Gate *gate, const Result *result)
{
    /* 1 failure in 100 is within 1%, whichever way the two doubles were rounded. */
    const double slack = 1e-15;
    bool is_ceiling = gate->kind == GATE_ERROR_RATE;
    double value = is_ceiling ? counts_error_rate(&result->tally.counts) : result->rate_ratio;
    char *name = span_copy(is_ceiling ? SPAN("error_rate") : SPAN("rate_ratio"));
    if (isnan(value) || !result->scheduled)
        return unmeasured(name, gate->limit);
    bool passed = is_ceiling ? value <= gate->limit + slack : value >= gate->limit - slack;
    const char *relation = is_ceiling ? passed ? "within" : "over" : passed ? "at least" : "below";
    return (GateCheck){name, passed, gate->limit, value,
                       memory_printf("%s is %s, %s %s", is_ceiling ? "error rate" : "rate ratio",
                                     units_share(value).text, relation,
                                     units_share(gate->limit).text)};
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
                    memory_printf("the run is %svalid", valid ? "" : "not ")};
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
