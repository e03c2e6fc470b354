/* The report as one self-contained page. */
#pragma once

#include "analysis/gate.h"
#include "base/buffer.h"

/* Each has a colour of its own, and the page tells no more apart. */
enum { HTML_MAX_SUBJECTS = 8 };

typedef struct {
    const Result *result;
    bool passed; /* a search's step: it held its rate and met the gates */
} HtmlRun;

/* One thing to show. For a single run, `(HtmlSubject){.result = result}` is enough. */
typedef struct {
    const char *label;    /* tells it from the others; NULL takes the URL */
    const Result *result; /* shown in full: the run, a benchmark's kept run, a search's answer */
    GateReport gates;     /* optional: how that run met its gates */

    /* A benchmark's runs or a search's steps, in the order in which they ran. */
    const HtmlRun *runs;
    size_t run_count;

    bool is_search;
    double max_rate; /* NAN or 0 when no step passed; `result` is then any step's */
    Limit limit;     /* what gave way above that, if anything did */
    bool is_confirmed, is_marginal;
    const char *conclusion; /* optional: a sentence or two on what limited the search */
} HtmlSubject;

/* Appends the page for 1 to HTML_MAX_SUBJECTS subjects. Several overlay. */
void html_report(Buffer *out, const HtmlSubject *subjects, size_t count);

/* The same with a title, and with the markup `lead` in place of the subjects' conclusions. */
void html_report_led_by(Buffer *out, const char *title, const char *lead,
                        const HtmlSubject *subjects, size_t count);

/* Appends a list of gates, those that did not pass first. */
void html_goals(Buffer *out, const GateReport *gates);
