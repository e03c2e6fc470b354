/* What a journey's steps have captured so far, as its file is read from top to bottom. */
#pragma once

#include "request/catalog.h"

/* Whether a user who has reached the step being read has a value. */
typedef enum { CAPTURED_NEVER, CAPTURED_SOMETIMES, CAPTURED_ALWAYS } Certainty;

/* All zeros is a journey with no step yet. */
typedef struct {
    json_t *numbers; /* of the variables, by name */
    json_t *steps;   /* by name: the latest one's pattern */
    unsigned count;
    Certainty certainties[JOURNEY_MAX_VARIABLES];
    uint8_t origins[JOURNEY_MAX_VARIABLES];
    uint64_t pending;  /* a bit for each that the step being read captures */
    bool step_repeats; /* so it may use what it captures itself */
} Captured;

void captured_free(Captured *captured);

/* Adds a capture to the step being read, whose lookups these are. */
bool captured_add(Captured *captured, Lookups *lookups, Span name, Span selector, Error *error);

/* Ends that step. `pattern` is NULL if it is left out, and `name` is empty if it has none. */
void captured_end_step(Captured *captured, const Pattern *pattern, Span name);

/* Sets `*gap` unless the answer is CAPTURED_NEVER. */
Certainty captured_find(const Captured *captured, Span name, Gap *gap);

/* Whether a name has the form of a request variable, as "login.response.body.$.token" has. */
bool captured_is_reference(Span name);

/* Makes the earlier step that such a name refers to capture the value. */
bool captured_refer(Captured *captured, Catalog *catalog, Span name, Gap *gap, Error *error);
