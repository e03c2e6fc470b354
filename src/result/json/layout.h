/* Where a result's plain members are in its JSON, for the writer and the reader alike. */
#pragma once

#include "result/json/json.h"

typedef enum {
    FIELD_FLAG,
    FIELD_U32,
    FIELD_U64,
    FIELD_I64,
    FIELD_NUMBER, /* a double, as it is */
    FIELD_FIGURE, /* a double, rounded */
    FIELD_TEXT,   /* a char pointer */
    FIELD_CHARS,  /* a char array */
} FieldType;

typedef struct {
    const char *key; /* NULL ends a list */
    FieldType type;
    size_t offset, bytes;
} Field;

/* Of a Result. */
extern const Field TARGET_FIELDS[], IDENTITY_FIELDS[], RATE_FIELDS[], SHAPE_FIELDS[],
    SHARD_FIELDS[], CONNECTION_FIELDS[], TLS_FIELDS[], GENERATOR_FIELDS[], SERVER_FIELDS[],
    EVIDENCE_FIELDS[];

extern const Field COUNTS_FIELDS[], GATE_FIELDS[]; /* of a Counts; of a GateCheck */

/*
 * A timeline's row is one string, "0 1000000000 50 ... HISTFAAA", because parsing costs by the
 * node. These are the numbers in it, which the saved timeline names so that more can be added.
 */
enum { STRETCH_COLUMNS = 8 + OUTCOME_COUNT + ERROR_KIND_COUNT };

typedef struct {
    const char *name;
    uint64_t *value;
} Column;

void stretch_columns(Stretch *stretch, Column columns[STRETCH_COLUMNS]);
