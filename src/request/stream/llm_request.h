/* The requests of --llm: a streaming chat or completion, with the next prompt in each. */
#pragma once

#include "request/catalog.h"

enum { LLM_DEFAULT_PROMPT_TOKENS = 256, LLM_DEFAULT_MAX_TOKENS = 128 };

/* Adds the one pattern, and sets the catalog's `llm`, which must be freed after a failure too. */
bool llm_request_read(Catalog *catalog, Error *error);

/* It may be NULL. */
void llm_request_free(struct LlmRequest *llm);

/* The model and the prompts, for a result's config. */
json_t *llm_request_describe(const struct LlmRequest *llm);
