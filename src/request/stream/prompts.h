/* What a model is asked: the lines of a file, or made-up words. */
#pragma once

#include <jansson.h>

#include "request/input.h"

/* Servers take one or the other as the limit on an answer. */
extern const char *const PROMPT_LIMIT_KEYS[2];

/* Adds the member that holds a prompt: `messages` for a chat, and else `prompt`. */
void prompts_put_text(json_t *members, Span text, bool is_chat);

/*
 * Reads a file that has a prompt a line, as text or as JSON, and calls `take` with the members that
 * each gives a request's body.
 */
bool prompts_read(const char *path, bool is_chat, void (*take)(void *self, json_t *members),
                  void *self, Error *error);

enum { PROMPT_WORD_MAX_BYTES = 8 }; /* with its space */

/*
 * Writes a seed's made-up prompt of this number, in letters and spaces, and gives its end. No two
 * of a seed's first 8,000 million begin with the same word, and neighbours differ in their first
 * letter. Each further word is one token in common vocabularies.
 */
char *prompts_make_up(char *out, uint64_t word_count, uint64_t seed, uint64_t number);
