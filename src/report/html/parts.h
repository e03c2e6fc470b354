/* The parts of the report's page, for html.c. */
#pragma once

#include "report/html/html.h"

typedef struct {
    Buffer *out;
    const HtmlSubject *subjects; /* each with a label */
    unsigned count;
} HtmlPage;

/* Each appends cards. */
void html_conclusions(const HtmlPage *page);
void html_charts(const HtmlPage *page);
void html_figures(const HtmlPage *page); /* the subjects side by side */
void html_tables(const HtmlPage *page);

/* The rate that a search's step offered. */
double html_step_rate(const HtmlRun *step);
