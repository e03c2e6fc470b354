/* The editors' dynamic variables, such as {{$uuid}} and {{$timestamp}}: a new value at each use. */
#pragma once

#include "base/error.h"
#include "base/span.h"

enum { DYNAMIC_MAX_BYTES = 1024, DYNAMIC_MAX_FORMAT_BYTES = 96, DYNAMIC_MAX_RAW_BYTES = 64 };

typedef enum {
    DYNAMIC_UUID,
    DYNAMIC_INTEGER,
    DYNAMIC_FLOAT,
    DYNAMIC_LETTERS,
    DYNAMIC_EMAIL,
    DYNAMIC_TIME,
    DYNAMIC_BYTES /* our own, for what a .http file cannot say otherwise; never escaped */
} DynamicKind;

typedef struct {
    DynamicKind kind;
    int64_t low, high; /* of a number, `high` left out; of letters or bytes, `high` is how many */
    const char *alphabet; /* of letters */
    char bytes[DYNAMIC_MAX_RAW_BYTES];

    /* Of a time. */
    int64_t offset_ms;
    int offset_months;
    bool is_local;
    char format[DYNAMIC_MAX_FORMAT_BYTES + 1]; /* in Day.js's notation, as VS Code takes it */
} Dynamic;

/* Reads what is between the braces, such as "$randomInt 1 10". The error does not repeat it. */
bool dynamic_parse(Span text, Dynamic *dynamic, Error *error);

/* Never more than DYNAMIC_MAX_BYTES. */
size_t dynamic_most_bytes(const Dynamic *dynamic);

/* Writes a new value, which is not yet escaped. `out` has room for DYNAMIC_MAX_BYTES. */
Span dynamic_make(const Dynamic *dynamic, uint64_t *random_state, char *out);
