/* What a request's lookups find in one response, gathered as it streams. */
#pragma once

#include "net/cause.h"
#include "request/check/lookup.h"

enum {
    FINDINGS_VALUE_MAX_BYTES = 64 * 1024, /* of a value that is captured or compared */
    FINDINGS_BODY_MAX_BYTES = 4 << 20,    /* for a regular expression to search */
};

/* Starts as all zeros, and serves one response after another. */
typedef struct {
    JsonSearch *searches; /* one for each lookup */
    unsigned search_count;
    JsonScanner whole;
    Buffer body;
    bool has_begun, is_too_large;
} Findings;

/* One thread's room to work in. Starts as all zeros. */
typedef struct {
    RegexScratch *regex;
    Buffer found, wanted;
} FindingsScratch;

/* What else the lookups need once the response is whole. */
typedef struct {
    Span fields; /* as in fields.h */
    FindingsScratch *scratch;
    Filling *filling; /* for the placeholders in an expected value */

    /* These two are for captures alone. */
    void *context;
    Span (*find_earlier_cookie)(void *context, Span name);
    void (*capture)(void *context, const Lookup *lookup, Span value);
} FindingsInput;

/* Takes the next bytes of the body, once inflated. */
void findings_take(Findings *findings, const Lookups *lookups, Span bytes);

/*
 * Makes the checks, and then the captures: CAUSE_NONE, CAUSE_MISMATCH, CAUSE_CAPTURE or
 * CAUSE_TOO_LARGE. `why` names the lookup, and never shows a value.
 */
Cause findings_judge(Findings *findings, const Lookups *lookups, const FindingsInput *input,
                     Error *why);

/* Forgets the response. */
void findings_reset(Findings *findings);

void findings_free(Findings *findings);
void findings_free_scratch(FindingsScratch *scratch);
