/*
 * Values to look for in a response, each either to check it or to capture it for a later step.
 * Compiled once, and read-only during a run.
 */
#pragma once

#include "base/json/path.h"
#include "request/check/regex.h"
#include "request/template/template.h"

enum { LOOKUPS_MAX = 16 }; /* for one request, and as many again on the command line */

typedef enum { LOOK_JSON, LOOK_HEADER, LOOK_COOKIE, LOOK_REGEX, LOOK_BODY } LookKind;

/* What becomes of the value that is found. */
typedef enum {
    LOOK_CAPTURE,
    LOOK_EXISTS,
    LOOK_EQUAL,
    LOOK_UNEQUAL,
    LOOK_AT_MOST,
    LOOK_AT_LEAST,
    LOOK_BELOW,
    LOOK_ABOVE,
    LOOK_CONTAINS,
} LookPurpose;

typedef struct Lookup {
    LookKind kind;
    LookPurpose purpose;
    char *subject; /* the path, name or pattern, as typed */
    JsonPath *path;
    Regex *regex;

    char *variable_name;
    unsigned variable;

    Template wanted;      /* as plain text, without the quotes of a string */
    JsonKind wanted_kind; /* or TOKEN_NONE, and then a value of any kind with this text equals it */
} Lookup;

/* All zeros is none. */
typedef struct {
    Lookup *items;
    unsigned count;
    bool reads_fields, reads_body;
    bool checks_json; /* so the whole body must be JSON */
    bool keeps_body;  /* a lookup needs it all at once */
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

/* Whether an expected value has a placeholder, which only a user in a journey can fill. */
bool lookups_vary(const Lookups *lookups);

/* Appends a line for each lookup, for a digest. */
void lookups_describe(const Lookups *lookups, Buffer *out);

void lookups_free(Lookups *lookups);
