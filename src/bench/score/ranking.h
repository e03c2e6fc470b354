/* The entries of one profile that met the same load, ranked. */
#pragma once

#include "bench/score/entrant.h"

/* Fill `entrants` and `file_count`, and leave the rest zero. */
typedef struct {
    Entrants entrants;
    size_t file_count;

    /* From field_rank. */
    char *profile;       /* or NULL */
    Standing *standings; /* one for each entrant that is left, best first */
    Yardstick yardstick;
    json_t *notes; /* printable sentences */
} Field;

/*
 * Drops the entrants of other profiles and ranks the rest. `wanted` is a profile's name or file, or
 * NULL. Refuses entrants whose loads differ, and names the difference.
 */
bool field_rank(Field *field, const char *wanted, Error *error);

void field_free(Field *field);
