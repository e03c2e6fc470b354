/* What one event of an OpenAI-compatible chat or completion stream says. */
#pragma once

#include "base/span.h"

typedef struct {
    bool has_token; /* content, reasoning or a tool call; not a role, or empty text */
    bool has_reasoning;
    bool is_finished; /* it has a finish_reason, or is the closing [DONE] */
    bool is_error;
    uint64_t input_tokens, output_tokens; /* from `usage`, at any depth; 0 without it */
    uint64_t reasoning_tokens;            /* the part of the output that `usage` calls reasoning */
} LlmChunk;

/* False if the data is neither a JSON object, [DONE] nor blank. */
bool llm_chunk_read(Span data, LlmChunk *chunk);

/* The message in an error's data, as a quoted JSON string; or an empty span. */
Span llm_chunk_error_message(Span data);
