/* The entries of one profile that met the same load, ranked. */
#pragma once

#include "bench/score/entrant.h"

/* Fill the first part, and leave the rest zero. */
typedef struct {
    Entrants entrants;
    size_t file_count;
    const Weights *chosen_weights; /* or NULL, for those of the profile or the results */

    /* From ranking_make. */
    char *profile;       /* or NULL */
    Standing *standings; /* one for each entrant that is left, best first */
    Yardstick yardstick;
    const char *weights_name; /* "standard", "httparena" or "custom" */
    json_t *notes;            /* printable sentences */
} Ranking;

/*
 * Drops the entrants of other profiles and ranks the rest. `wanted` is a profile's name or file, or
 * NULL. Refuses entrants whose loads differ, and names the difference.
 */
bool ranking_make(Ranking *ranking, const char *wanted, Error *error);

void ranking_free(Ranking *ranking);
