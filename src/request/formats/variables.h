/* The `@name = value` and `{{name}}` of .http files. */
#pragma once

#include "request/formats/captured.h"
#include "request/formats/environment.h"
#include "request/input.h"

typedef struct {
    const SourceSpec *spec;
    Catalog *catalog; /* NULL while the file is only searched for its server */
    json_t *values;   /* the file's, by name, as typed */
    Environment environment;
    Captured captured;
    size_t spent_bytes; /* on expansions so far, to bound definitions that multiply */
    Secrets used;       /* the values given out since the last request took them */
    bool in_form;       /* what is expanded now goes on to be encoded as a form */
    Error first_fault;  /* without a catalog: of the first use that stood for nothing */
} Variables;

/*
 * Starts with each name's first definition in the file, since a use may come before it. Call
 * variables_close after a failure too.
 */
bool variables_open(Variables *variables, Lines file, const SourceSpec *spec, Catalog *catalog,
                    Error *error);
void variables_close(Variables *variables);

/* Whether a trimmed line is a definition. */
bool variables_is_definition(Span line);

/* Takes a trimmed line if it is one. */
void variables_define(Variables *variables, Span line);

/* The name in the first {{name}} that is defined or begins with $; or an empty span. */
Span variables_first_known(Variables *variables, Span text);

/* Whether --var or a column of --data gives this name a value. */
bool variables_is_given(const Variables *variables, Span name);

/* Refuses a --var that is malformed or, once the files are read, that none of them used. */
bool variables_check_given(const SourceSpec *spec, const Catalog *catalog, Error *error);

/*
 * Appends the text with its variables replaced; one that varies is replaced by its gap's mark.
 * Without a catalog there are no gaps, and any use that fails stands as {{_}}.
 */
bool variables_expand(Variables *variables, Span text, Buffer *out, Error *error);
