/* What a mistyped name was meant to be. */
#pragma once

#include "base/span.h"

/* Start from `{typed}`, offer every known name, then read `best`. */
typedef struct {
    Span typed;
    const char *best; /* NULL while none is near */
    size_t distance;
} Suggestion;

void suggest_offer(Suggestion *suggestion, const char *name);
