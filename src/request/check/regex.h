/* Regular expressions (PCRE2) on bytes from a server, with a bound on the work of each search. */
#pragma once

#include "base/error.h"
#include "base/span.h"

typedef struct Regex Regex;

/* NULL with an error that gives the fault's offset. Any thread may search with it. */
Regex *regex_compile(Span pattern, Error *error);
void regex_free(Regex *regex);

/* One thread's room to search in. */
typedef struct RegexScratch RegexScratch;

RegexScratch *regex_scratch_new(void);
void regex_scratch_free(RegexScratch *scratch);

typedef enum { REGEX_FOUND, REGEX_ABSENT, REGEX_GAVE_UP } RegexResult;

/* Finds the first match, and gives its first group that is set, or all of it if none is. */
RegexResult regex_search(const Regex *regex, RegexScratch *scratch, Span text, Span *found);
