/*
 * Values to look for in a response, each either to check it or to capture it for a later step.
 * Compiled once, and read-only during a run.
 */
#pragma once

#include "request/template/template.h"

enum { LOOKUPS_MAX = 16 }; /* for one request, and as many again on the command line */

/* All zeros is none. */
typedef struct {
    struct Lookup *items;
    unsigned count;
    bool reads_fields, reads_body;
} Lookups;

/*
 * Each of these adds a check from the user's words: "$.path == VALUE" and "Name: VALUE". Without a
 * VALUE, the member or header need only be there. Placeholders in VALUE are compiled in `scope`.
 * The error names neither the option nor the line.
 */
bool lookups_expect_json(Lookups *lookups, Span text, Scope *scope, Error *error);
bool lookups_expect_header(Lookups *lookups, Span text, Scope *scope, Error *error);

/*
 * Adds a capture into the user's variable number `variable`, which messages call `name`. The
 * selector is "json $.path", "header NAME", "cookie NAME", "regex PATTERN", or "body" for all of
 * it.
 */
bool lookups_capture(Lookups *lookups, unsigned variable, Span name, Span selector, Error *error);

/* Appends a line for each lookup as it was typed, for a digest. */
void lookups_describe(const Lookups *lookups, Buffer *out);

void lookups_free(Lookups *lookups);
