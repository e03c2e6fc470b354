/*
 * A journey as the catalog holds it: a run of items, each with a pattern of its own that says how
 * the step is taken and what it captures. Read-only once a run begins.
 */
#pragma once

#include <stdint.h>

#include "base/span.h"

enum { JOURNEY_MAX_VARIABLES = 64, JOURNEY_MAX_REPEATS = 1000 * 1000 };

/* What the directives above a request say. All zeros outside a journey, but for `follows`. */
typedef struct {
    int64_t think_min_ns, think_max_ns; /* the wait before each sending, drawn evenly */
    uint32_t repeat;                    /* how often it is sent; at least 1 */
    double chance;                      /* that a pass takes the step at all; above 0, at most 1 */
    bool once;                          /* only on a user's first pass */
    bool follows;                       /* redirects; also set in any pattern by --follow */
    bool keeps_cookies;                 /* the user's jar is sent and filled */
} Step;

typedef struct {
    uint32_t first_item, step_count; /* its steps, in order, among the catalog's items */
    uint32_t weight;
    unsigned variable_count; /* each capture's variable has a number below this */
} Journey;

/* What a step's request takes from its user. */
typedef struct {
    const Span *values; /* by number, as captured and not yet escaped; `data` is NULL if unset */
    uint32_t row;       /* of --data */
    uint64_t *random_state; /* the user's own stream, which making a request moves on */
} UserValues;
