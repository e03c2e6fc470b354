/* Turning what a browser recorded into a .http file. */
#pragma once

#include "request/recorded/recorded.h"
#include "request/source.h"

enum { IMPORT_MAX_STEPS = 1000 };

typedef struct {
    Recorded request;
    size_t order; /* in its file */
    int64_t think_ns;
    bool follows_redirects;
} ImportedStep;

/* All zeros is empty. */
typedef struct {
    ImportedStep *steps;
    size_t count;
    ReplayFacts facts; /* only `skipped` is set */
} Import;

/* Takes the entries for these hosts, or with none, those for the first entry's. */
bool import_har(Import *import, const char *path, Strings hosts, Error *error);

/* Takes one or more curl commands, quoted for bash or for cmd. */
bool import_curl(Import *import, Span commands, Error *error);

/* Takes a request over, and leaves it empty. It is skipped if no .http file could hold it. */
bool import_add(Import *import, ImportedStep *step, Error *error);

void import_free(Import *import);

/*
 * Appends the file. Each credential becomes a variable, which without `keeps_credentials` is read
 * from the environment. `needed` gets the names of those, joined by commas.
 */
void import_write(const Import *import, bool keeps_credentials, Buffer *out, Buffer *needed);
