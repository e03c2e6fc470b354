/* A search's steps and its answer, as text, JSON and a page. */
#pragma once

#include "analysis/gate.h"
#include "analysis/search.h"
#include "report/junit.h"

typedef struct {
    double rate;
    StepOutcome outcome;
    bool counted; /* false if the search was stopped during it */
    Result *result;
    GateReport gates;
} FindStep;

typedef struct {
    FindStep steps[SEARCH_MAX_STEPS];
    unsigned step_count; /* at least 1 for any report */
    SearchAnswer answer;
    bool pool_is_fixed; /* by -c */
    bool interrupted;
    const char *stopped_because; /* why it ended before the search did, or NULL */
} FindReport;

/* One line of progress, without its end. A new string, for free(). */
char *find_step_line(const FindStep *step);

void find_text(Buffer *out, const FindReport *report, bool colour);
void find_json(Buffer *out, const FindReport *report);
void find_junit(Junit *junit, const FindReport *report); /* one case: whether any rate passed */
void find_html(Buffer *out, const FindReport *report);
