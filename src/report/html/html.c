#include "report/html/html.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "analysis/ramp.h"
#include "base/memory.h"
#include "report/html/page.h"
#include "report/html/parts.h"
#include "report/live/progress.h"

static void append_header(Buffer *out, const HtmlPage *page)
{
    const HtmlSubject *first = page->subjects;
    const Result *result = first->result;
    char *title = page->count == 1 ? memory_printf("%s", first->label)
                                   : memory_printf("%u results", page->count);
    page_begin(out, title);
    buffer_printf(out, "<header>\n<p class=\"brand\">tactus</p>\n");
    page_element(out, "h1", "%s", title);
    if (page->count == 1 && !first->is_search) {
        Buffer load = {0};
        progress_describe_load(&load, &result->shape);
        page_element(out, "p class=\"dim\"", "%s, for %s", buffer_text(&load),
                     progress_clock((double)result->duration_ns / 1e9).text);
        buffer_free(&load);
    }
    buffer_printf(out, "</header>\n");
    free(title);
}

static void append_notes(Buffer *out, const HtmlSubject *subject)
{
    const Result *result = subject->result;
    buffer_printf(out, "<ul>\n");
    if (subject->is_search)
        page_element(out, "li", "Where the page shows one run, it is the step at %s %s.",
                     progress_count(result->shape.rate_start).text,
                     shape_rate_unit(&result->shape));
    else if (result->interrupted)
        page_element(out, "li class=\"warn\"", "The run was interrupted, so this is a part of it.");
    for (unsigned i = 0; !subject->is_search && i < subject->gates.count; i++) {
        const GateCheck *check = &subject->gates.checks[i];
        page_element(out, check->passed ? "li class=\"good\"" : "li class=\"bad\"", "Gate %s: %s",
                     check->passed ? "passed" : "failed",
                     check->detail ? check->detail : check->name);
    }
    for (unsigned i = 0; i < result->verdict.note_count; i++)
        page_element(out, "li", "%s", result->verdict.notes[i]);
    buffer_printf(out, "</ul>\n");
}

static void append_verdict(const HtmlPage *page, unsigned index)
{
    Buffer *out = page->out;
    const HtmlSubject *subject = &page->subjects[index];
    const Verdict *verdict = &subject->result->verdict;
    bool gate_failed = gate_report_failure(&subject->gates);
    static const char *const HEADINGS[VERDICT_STATUS_COUNT] = {
        "Valid: held", "Valid: held with errors", "Not valid: overloaded", "Not valid: failing",
        "Not valid: not measured"};
    Ramp ramp = ramp_analyse(subject->result);
    bool good = subject->is_search
                    ? subject->max_rate > 0
                    : (verdict->valid || ramp_found_limit(subject->result)) && !gate_failed;
    buffer_printf(out, "<section class=\"verdict %s\">\n", good ? "good" : "bad");
    if (page->count > 1) {
        buffer_printf(out, "<p class=\"bold\"><i class=\"c%u\"></i>", index);
        page_escape(out, subject->label);
        buffer_printf(out, " <span class=\"note\">");
        page_escape(out, subject->result->url);
        buffer_printf(out, "</span></p>\n");
    }
    if (subject->is_search && good)
        page_element(out, "h2", "Holds %s %s", units_count(subject->max_rate).text,
                     shape_rate_unit(&subject->result->shape));
    else if (subject->is_search)
        page_element(out, "h2", "No rate held");
    else if (ramp_found_limit(subject->result))
        page_element(out, "h2", "Knee at %s req/s%s", units_count(ramp.knee_rate).text,
                     gate_failed ? ", and a gate failed" : "");
    else
        page_element(out, "h2", "%s%s%s%s", HEADINGS[verdict->status],
                     verdict->valid && gate_failed ? ", but a gate failed" : "",
                     verdict->limit ? ". Limit: " : "",
                     verdict->limit ? LIMIT_KEYS[verdict->limit] : "");
    const char *message = subject->is_search ? subject->conclusion : verdict->message;
    if (message)
        page_element(out, "p", "%s", message);
    if (!strstr(message ? message : "", ramp.message))
        page_element(out, "p class=\"bold\"", "%s", ramp.message);
    append_notes(out, subject);
    buffer_printf(out, "</section>\n");
}

static void append_tile(Buffer *out, const char *name, const char *value, const char *remark,
                        Figure figure)
{
    buffer_printf(out, "<section>");
    page_element(out, "p class=\"note\"", "%s", name);
    page_element(out, "b", "%s", value);
    page_element(out, "p class=\"note\"", "%s%s", remark, figure.text);
    buffer_printf(out, "</section>\n");
}

static void append_tiles(Buffer *out, const Result *result)
{
    double error_share = counts_error_rate(&result->tally.counts);
    buffer_printf(out, "<div class=\"tiles\">\n");
    char achieved[32];
    snprintf(achieved, sizeof achieved, "Achieved %s", shape_rate_unit(&result->shape));
    append_tile(out, achieved, progress_count(result->achieved_rate).text,
                result->shape.closed ? "closed loop" : "offered ",
                result->shape.closed ? (Figure){""} : progress_count(result->target_rate));
    append_tile(out, "Not ok", isnan(error_share) ? "-" : units_share(error_share).text, "of ",
                units_count((double)result->scheduled));
    const Tally *tally = &result->tally;
    append_tile(out, "p50", tally_latency_figure(tally, 50).text, "mean ",
                progress_time(histogram_summary(&tally->latency).mean));
    append_tile(out, "p99", tally_latency_figure(tally, 99).text, "p95 ",
                tally_latency_figure(tally, 95));
    append_tile(out, "p99.9", tally_latency_figure(tally, 99.9).text, "max ",
                tally_latency_figure(tally, 100));
    if (!isnan(result->server.cpu_per_req_us))
        append_tile(out, "Server CPU/req", units_time(result->server.cpu_per_req_us).text,
                    "in all ", progress_time(result->server.cpu_usec));
    buffer_printf(out, "</div>\n");
}

void html_report(Buffer *out, const HtmlSubject *subjects, size_t count)
{
    HtmlSubject labelled[HTML_MAX_SUBJECTS];
    char *labels[HTML_MAX_SUBJECTS];
    HtmlPage page = {out, labelled, 0};
    do {
        const HtmlSubject *subject = &subjects[page.count];
        const Result *result = subject->result;
        labels[page.count] = memory_printf("%s %s", result->method ? result->method : "",
                                           result->url ? result->url : "");
        labelled[page.count] = *subject;
        labelled[page.count].label = subject->label ? subject->label : labels[page.count];
    } while (++page.count < count && page.count < HTML_MAX_SUBJECTS);

    append_header(out, &page);
    for (unsigned i = 0; i < page.count; i++)
        append_verdict(&page, i);
    if (page.count == 1)
        append_tiles(out, subjects->result);
    else
        html_figures(&page);
    buffer_printf(out, "<div class=\"grid\">\n");
    html_charts(&page);
    html_tables(&page);
    buffer_printf(out, "</div>\n");
    page_end(out);
    for (unsigned i = 0; i < page.count; i++)
        free(labels[i]);
}
