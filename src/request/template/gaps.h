/*
 * The {{names}} of a .http file that get their values only when a request is made. Each stands in a
 * request's text as a mark: {{name}} with "_" for anything that could mean something in a URL, a
 * form or JSON. So the text can be cut up and encoded before its templates are compiled.
 */
#pragma once

#include <jansson.h>

#include "base/buffer.h"
#include "request/template/dynamic.h"

typedef struct {
    bool is_dynamic;         /* else it is one of the user's variables */
    bool is_percent_encoded; /* wherever it lands, as {{%name}} asks */
    Dynamic dynamic;
    uint8_t variable; /* its number */
    uint8_t origin;   /* of the step that captures it, to which a path in it belongs */
    char *initial;    /* what stands in for it until it is captured, or NULL; owned */
} Gap;

/* All zeros is none. */
typedef struct {
    Gap **items; /* each lasts until gaps_free */
    size_t count;
    json_t *numbers; /* by mark: its place in `items` */
    json_t *marks;   /* by name as typed */
} Gaps;

/* Appends the mark of `name`, which means `gap` from now on. */
void gaps_declare(Gaps *gaps, Span name, Gap gap, Buffer *out);

/* The gap whose mark begins the text, or NULL. */
const Gap *gaps_find(const Gaps *gaps, Span text);

/* The length of what has a mark's shape at the front of the text, or 0. */
size_t gaps_mark_length(Span text);

/* Ends a file: its marks are plain text again. Compiled templates keep their gaps. */
void gaps_forget(Gaps *gaps);

void gaps_free(Gaps *gaps);
