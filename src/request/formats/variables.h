/* The `@name = value` and `{{name}}` of .http files. */
#pragma once

#include <jansson.h>

#include "request/input.h"
#include "request/shown.h"

typedef struct {
    json_t *values;     /* by name, as typed */
    size_t spent_bytes; /* on expansions so far, to bound definitions that multiply */
    Secrets used;       /* the values given out since the last request took them */
    bool in_form;       /* what is expanded now goes on to be encoded as a form */
} Variables;

/* Starts with each name's first definition in the file, since a use may come before it. */
void variables_open(Variables *variables, Lines file);
void variables_close(Variables *variables);

/* Whether a trimmed line is a definition. */
bool variables_is_definition(Span line);

/* Takes a trimmed line if it is one. */
void variables_define(Variables *variables, Span line);

/* The name in the first {{name}} that is defined or begins with $; or an empty span. */
Span variables_first_known(const Variables *variables, Span text);

/* Appends the text with its variables replaced. */
bool variables_expand(Variables *variables, Span text, Buffer *out, Error *error);
