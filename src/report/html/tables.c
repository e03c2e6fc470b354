#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <time.h>

#include "base/memory.h"
#include "report/html/page.h"
#include "report/html/parts.h"
#include "report/journeys.h"
#include "report/live/progress.h"
#include "report/specimens.h"
#include "report/stages.h"
#include "report/stream_facts.h"
#include "report/table.h"

/* Appends the table as a card and frees it. Among several subjects, it says whose it is. */
static void finish_card(const HtmlPage *page, const HtmlSubject *subject, const char *title,
                        Table *table)
{
    bool named = subject && page->count > 1;
    buffer_printf(page->out, "<section%s>\n", strlen(table->align) > 6 ? " class=\"wide\"" : "");
    page_element(page->out, "h2", "%s%s%s", title, named ? ": " : "", named ? subject->label : "");
    table_html(table, page->out);
    buffer_printf(page->out, "</section>\n");
    table_free(table);
}

static void add_summary(Table *table, const Tally *tally)
{
    static const double PERCENTS[] = {50, 99, 99.9, 100};
    for (size_t i = 0; i < COUNT_OF(PERCENTS); i++)
        table_cell(table, "%s", tally_latency_figure(tally, PERCENTS[i]).text);
}

static void add_error_share(Table *table, const Counts *counts)
{
    double share = counts_error_rate(counts);
    table_styled(table, share > 0 ? STYLE_BAD : STYLE_PLAIN, "%s",
                 isnan(share) ? "-" : units_share(share).text);
}

static void add_run_figures(Table *table, const Result *result)
{
    table_cell(table, "%s", progress_count(result->achieved_rate).text);
    add_error_share(table, &result->tally.counts);
    add_summary(table, &result->tally);
    table_cell(table, "%s", progress_time(result->server.cpu_per_req_us).text);
}

#define RUN_FIGURES "Achieved a second|Not ok|p50|p99|p99.9|max|Server CPU/req"

void html_figures(const HtmlPage *page)
{
    Table table = {.align = "lrrrrrrr"};
    table_headings(&table, "Result|" RUN_FIGURES);
    for (unsigned i = 0; i < page->count; i++) {
        table_cell(&table, "%s", page->subjects[i].label);
        add_run_figures(&table, page->subjects[i].result);
    }
    finish_card(page, NULL, "Side by side", &table);
}

static void runs_card(const HtmlPage *page, const HtmlSubject *subject)
{
    Table table = {.align = "lrrrrrrrr"};
    table_headings(&table, subject->is_search ? "Step|Offered a second|" RUN_FIGURES
                                              : "Run|Offered a second|" RUN_FIGURES);
    for (size_t i = 0; i < subject->run_count; i++) {
        const Result *result = subject->runs[i].result;
        bool good = subject->is_search ? subject->runs[i].passed : result->verdict.valid;
        table_styled(&table, good ? STYLE_GOOD : STYLE_BAD, "%zu. %s", i + 1,
                     subject->is_search ? (good ? "passed" : "failed")
                                        : (good ? "valid" : "not valid"));
        table_cell(&table, "%s",
                   result->shape.closed ? "-"
                   : subject->is_search ? progress_count(html_step_rate(&subject->runs[i])).text
                                        : progress_count(result->target_rate).text);
        add_run_figures(&table, result);
    }
    finish_card(page, subject, subject->is_search ? "Steps" : "Runs", &table);
}

static void entries_card(const HtmlPage *page, const HtmlSubject *subject)
{
    const Result *result = subject->result;
    Table table = {.align = "lrrrrrr"};
    table_headings(&table, "Entry|Requests|Not ok|p50|p99|p99.9|max");
    for (const Entry *entry = result->entries; entry < result->entries + result->entry_count;
         entry++) {
        table_cell(&table, "%s", entry->name ? entry->name : "");
        table_cell(&table, "%s", units_count((double)counts_total(&entry->tally.counts)).text);
        add_error_share(&table, &entry->tally.counts);
        add_summary(&table, &entry->tally);
    }
    finish_card(page, subject, "Entries", &table);
}

static void latency_card(const HtmlPage *page, const HtmlSubject *subject)
{
    const Tally *tally = &subject->result->tally;
    static const struct {
        const char *name;
        size_t offset;
    } ROWS[] = {
#define X(key, label, percent) {label, offsetof(Summary, key)},
        X(min, "min", 0) X(mean, "mean", 0) HISTOGRAM_PERCENTILES(X) X(max, "max", 0)
#undef X
    };
    Metric metrics[METRIC_COUNT];
    Summary summaries[METRIC_COUNT];
    size_t count = 0;
    Buffer headings = {0};
    char align[METRIC_COUNT + 2] = "l";
    for (Metric metric = 0; metric < METRIC_COUNT; metric++) {
        if (metric == METRIC_OK_LATENCY ||
            (metric != METRIC_LATENCY && !tally->metrics[metric].total))
            continue;
        const char *label = METRIC_ROWS[metric].label;
        buffer_printf(&headings, "|%c%s", toupper(*label), label + 1);
        metrics[count] = metric;
        summaries[count++] = histogram_summary(&tally->metrics[metric]);
        align[count] = 'r';
    }
    Table table = {.align = align};
    table_headings(&table, buffer_text(&headings));
    buffer_free(&headings);
    for (size_t row = 0; row < COUNT_OF(ROWS); row++) {
        table_cell(&table, "%s", ROWS[row].name);
        for (size_t i = 0; i < count; i++) {
            double value_us;
            memcpy(&value_us, (const char *)&summaries[i] + ROWS[row].offset, sizeof value_us);
            table_styled(&table, i ? STYLE_PLAIN : STYLE_BOLD, "%s",
                         tally_time_figure(tally, metrics[i], value_us).text);
        }
    }
    finish_card(page, subject, "Latency", &table);
}

static void streams_card(const HtmlPage *page, const HtmlSubject *subject)
{
    StreamFacts facts = stream_facts(subject->result);
    Table table = {.align = "lrll"};
    for (StreamFact *fact = facts.items; fact < facts.items + facts.count; fact++) {
        table_cell(&table, "%s", fact->label);
        table_styled(&table, STYLE_BOLD, "%s", fact->figure.text);
        table_cell(&table, "%s", fact->unit);
        table_styled(&table, STYLE_DIM, "%s", buffer_text(&fact->remark));
    }
    if (facts.count)
        finish_card(page, subject, "Streams", &table);
    stream_facts_free(&facts);
}

static void add_count(Table *table, uint64_t count, uint64_t total)
{
    table_cell(table, "%s", units_count((double)count).text);
    table_styled(table, STYLE_DIM, "%s",
                 total ? units_share((double)count / (double)total).text : "-");
}

static void outcomes_card(const HtmlPage *page, const HtmlSubject *subject)
{
    static const char *const WORDS[OUTCOME_COUNT] = {"ok", "bad response", "failed", "shed",
                                                     "never sent"};
    const Result *result = subject->result;
    const Tally *tally = &result->tally;
    Table table = {.align = "lrr"};
    table_headings(&table, "|Requests|Share");
    for (Outcome outcome = 0; outcome < OUTCOME_COUNT; outcome++) {
        uint64_t count = tally->counts.outcomes[outcome];
        table_styled(&table,
                     !count                  ? STYLE_DIM
                     : outcome == OUTCOME_OK ? STYLE_GOOD
                                             : STYLE_BAD,
                     "%s", WORDS[outcome]);
        add_count(&table, count, result->scheduled);
    }
    for (Cause cause = CAUSE_NONE + 1; cause < CAUSE_COUNT; cause++) {
        const char *detail = result->cause_details[cause] ? result->cause_details[cause] : "";
        if (tally->causes[cause]) {
            table_cell(&table, "cause: %s%s%s%s", cause_words(cause), *detail ? " (" : "", detail,
                       *detail ? ")" : "");
            add_count(&table, tally->causes[cause], result->scheduled);
        }
    }
    for (unsigned status = 1; status < STATUS_LIMIT; status++) {
        if (tally->statuses[status]) {
            table_cell(&table, "status %u", status);
            add_count(&table, tally->statuses[status], result->scheduled);
        }
    }
    for (unsigned code = 0; code < GRPC_STATUS_COUNT; code++) {
        if (tally->grpc_statuses[code]) {
            table_cell(&table, "gRPC status %s", grpc_status_name(code));
            add_count(&table, tally->grpc_statuses[code], result->scheduled);
        }
    }
    finish_card(page, subject, "Outcomes", &table);
}

static void specimens_card(const HtmlPage *page, const HtmlSubject *subject, const char *title,
                           const Specimen *const *listed, unsigned count)
{
    if (!count)
        return;
    bool has_entries = subject->result->entry_count, has_traces = false;
    for (unsigned i = 0; i < count; i++)
        has_traces |= trace_id_is_set(listed[i]->facts.trace);
    char align[] = "rrlll";
    align[3 + has_entries + has_traces] = '\0';
    Table table = {.align = align};
    table_headings(&table, "Due at|Latency|Outcome");
    if (has_entries)
        table_cell(&table, "Entry");
    if (has_traces)
        table_cell(&table, "Trace");
    for (unsigned i = 0; i < count; i++) {
        const RequestFacts *facts = &listed[i]->facts;
        Buffer words = {0};
        specimen_describe(&words, listed[i]);
        table_cell(&table, "%s", specimen_time(listed[i]).text);
        table_cell(&table, "%s", units_time((double)facts->latency_us).text);
        table_styled(&table, facts->outcome == OUTCOME_OK ? STYLE_PLAIN : STYLE_BAD, "%s",
                     buffer_text(&words));
        buffer_free(&words);
        if (has_entries)
            table_cell(&table, "%s", result_entry_name(subject->result, listed[i]));
        char digits[TRACE_ID_DIGITS];
        trace_id_put(facts->trace, digits);
        if (has_traces)
            table_cell(&table, "%.*s", trace_id_is_set(facts->trace) ? TRACE_ID_DIGITS : 0, digits);
    }
    finish_card(page, subject, title, &table);
}

static void specimens_cards(const HtmlPage *page, const HtmlSubject *subject)
{
    const Specimens *specimens = &subject->result->specimens;
    const Specimen *listed[SPECIMENS_MOST_FAILURES];
    for (unsigned i = 0; i < specimens->slowest_count; i++)
        listed[i] = &specimens->slowest[i];
    specimens_card(page, subject, "The slowest requests", listed, specimens->slowest_count);
    unsigned count = specimens_list_failures(specimens, listed);
    specimens_card(page, subject, "The first failures of each cause", listed, count);
}

static void add_fact(Table *table, const char *name, const char *value)
{
    if (value) {
        table_styled(table, STYLE_DIM, "%s", name);
        table_cell(table, "%s", value);
    }
}

static void add_cost(Table *table, const char *name, Figure (*unit)(double), double value)
{
    add_fact(table, name, isnan(value) ? "not known" : unit(value).text);
}

static void cost_card(const HtmlPage *page, const HtmlSubject *subject)
{
    const ServerCost *cost = &subject->result->server;
    Table table = {.align = "ll"};
    add_cost(&table, "CPU for each ok response", units_time, cost->cpu_per_req_us);
    add_cost(&table, "CPU in all", units_time, cost->cpu_usec);
    add_cost(&table, "Peak memory", units_size, cost->peak_memory_bytes);
    add_fact(&table, "Source", cost->source);
    add_fact(&table, "Why not known", cost->reason);
    finish_card(page, subject, "The server's cost", &table);
}

static void run_card(const HtmlPage *page, const HtmlSubject *subject)
{
    const Result *result = subject->result;
    Table table = {.align = "ll"};
    char started[64];
    struct tm parts;
    if (result->start_unix_ns && gmtime_r(&(time_t){result->start_unix_ns / NS_PER_S}, &parts) &&
        strftime(started, sizeof started, "%F %T UTC", &parts))
        add_fact(&table, "Started", started);
    const char *name;
    json_t *value;
    json_object_foreach(result->tags, name, value) add_fact(&table, name, json_string_value(value));
    add_fact(&table, "URL", result->url);
    add_fact(&table, "Address", result->connections.address);
    if (result->journeys.count) {
        Buffer words = {0};
        journeys_describe(&words, result->journeys.tally.ends);
        add_fact(&table, "Journeys", buffer_text(&words));
        buffer_free(&words);
    }
    add_fact(&table, "Protocol", result->protocol);
    add_fact(&table, "Engine", result->generator.engine);
    table_styled(&table, STYLE_DIM, "Connections");
    table_cell(&table, "%s at the start, %s reconnects, %s retries",
               units_count((double)result->connections.established).text,
               units_count((double)result->connections.reconnects).text,
               units_count((double)result->connections.retries).text);
    if (result->shape.idle) {
        Buffer words = {0};
        progress_describe_idle(&words, result->connections.idle.counts);
        add_fact(&table, "Idle connections", buffer_text(&words));
        buffer_free(&words);
    }
    if (result->replay.lines) {
        Buffer words = {0};
        replay_facts_describe(&words, &result->replay);
        add_fact(&table, "Replay", buffer_text(&words));
        buffer_free(&words);
    }
    add_cost(&table, "Received", units_size, (double)result->tally.counts.bytes);
    add_cost(&table, "Sent", units_size, (double)result->tally.counts.bytes_sent);
    add_cost(&table, "Generator's CPU time", units_time, result->generator.cpu_usec);
    add_fact(&table, "Generator's processor", result->generator.cpu_model);
    add_fact(&table, "tactus", result->version);
    finish_card(page, subject, "The run", &table);
}

static const json_t *setting(const HtmlPage *page, unsigned subject, const char *key)
{
    const json_t *value = json_object_get(page->subjects[subject].result->config, key);
    return value ? value : json_null();
}

static void add_setting(const HtmlPage *page, Table *table, const char *key)
{
    bool differs = false;
    for (unsigned i = 1; i < page->count; i++)
        differs |= !json_equal(setting(page, 0, key), setting(page, i, key));
    const json_t *first = setting(page, 0, key);
    if (!differs && (json_is_null(first) || json_is_false(first)))
        return;
    table_styled(table, differs ? STYLE_WARN : STYLE_DIM, "%s%s", key, differs ? " (differs)" : "");
    for (unsigned i = 0; i < page->count; i++) {
        const json_t *value = setting(page, i, key);
        char *text = memory_checked(json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15)));
        table_cell(table, "%s",
                   json_is_string(value) ? json_string_value(value)
                   : json_is_null(value) ? "-"
                                         : text);
        free(text);
    }
}

static void settings_card(const HtmlPage *page)
{
    char align[HTML_MAX_SUBJECTS + 2] = {0};
    Table table = {.align = memset(align, 'l', page->count + 1)};
    json_t *keys = memory_checked(json_object());
    if (page->count > 1)
        table_headings(&table, "");
    for (unsigned i = 0; i < page->count; i++) {
        json_object_update_missing(keys, page->subjects[i].result->config);
        if (page->count > 1)
            table_cell(&table, "%s", page->subjects[i].label);
    }
    for (void *at = json_object_iter(keys); at; at = json_object_iter_next(keys, at))
        add_setting(page, &table, json_object_iter_key(at));
    json_decref(keys);
    finish_card(page, NULL, "Settings", &table);
}

void html_tables(const HtmlPage *page)
{
    const HtmlSubject *end = page->subjects + page->count;
    for (const HtmlSubject *subject = page->subjects; subject < end; subject++) {
        if (subject->result->stage_count) {
            Table table = stages_table(subject->result, &subject->gates);
            finish_card(page, subject, "Stages", &table);
        }
        if (subject->result->journeys.count) {
            Table table = journeys_table(&subject->result->journeys);
            finish_card(page, subject, "Journeys, without their think time", &table);
        }
        latency_card(page, subject);
        streams_card(page, subject);
        outcomes_card(page, subject);
        specimens_cards(page, subject);
        if (subject->run_count)
            runs_card(page, subject);
        if (subject->result->entry_count)
            entries_card(page, subject);
        if (subject->result->server.asked)
            cost_card(page, subject);
        run_card(page, subject);
    }
    settings_card(page);
}
