/* HttpArena's published results: {"framework": NAME, "results": {"PROFILE-CONNECTIONS": ROW}}. */
#pragma once

#include "bench/score/entrant.h"

/* Adds an entrant for each row of a fixed-rate profile. */
bool arena_add_rows(Entrants *entrants, const char *path, json_t *root, Error *error);

/* The profile of a row's key, for free(): "echo-10k" for "echo-10k-512" and for "8gbit-512". */
char *arena_profile_of_key(const char *key);
