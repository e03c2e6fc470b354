#include "request/stream/llm_chunk.h"

#include "base/json/value.h"

/* A larger count is no model's, and sums of such could overflow. */
enum { USAGE_MAX_TOKENS = 1000 * 1000 * 1000 };

/* What a value is, by the keys that lead to it. */
typedef enum {
    PART_OTHER,
    PART_CHUNK,
    PART_CHOICES,
    PART_CHOICE,
    PART_DELTA,
    PART_TEXT,
    PART_REASONING,
    PART_TOOL_CALLS,
    PART_TOOL_CALL,
    PART_FINISH_REASON,
    PART_USAGE,
    PART_INPUT_TOKENS,
    PART_OUTPUT_TOKENS,
    PART_OUTPUT_DETAILS,
    PART_REASONING_TOKENS,
    PART_ERROR,
    PART_OBJECT_NAME,
} Part;

/* No encoder escapes the letters of these names, so they are compared as they are written. */
#define IS(text, name) span_equal(text, SPAN("\"" name "\""))

static Part member_of(Part owner, Span key)
{
    if (IS(key, "usage"))
        return PART_USAGE;
    switch (owner) {
    case PART_CHUNK:
        return IS(key, "choices")  ? PART_CHOICES
               : IS(key, "error")  ? PART_ERROR
               : IS(key, "object") ? PART_OBJECT_NAME
                                   : PART_OTHER;
    case PART_CHOICE:
        return IS(key, "delta")           ? PART_DELTA
               : IS(key, "text")          ? PART_TEXT
               : IS(key, "finish_reason") ? PART_FINISH_REASON
                                          : PART_OTHER;
    case PART_DELTA:
        return IS(key, "content")                                     ? PART_TEXT
               : IS(key, "reasoning") || IS(key, "reasoning_content") ? PART_REASONING
               : IS(key, "tool_calls")                                ? PART_TOOL_CALLS
               : IS(key, "function_call")                             ? PART_TOOL_CALL
                                                                      : PART_OTHER;
    case PART_USAGE:
        return IS(key, "prompt_tokens")               ? PART_INPUT_TOKENS
               : IS(key, "completion_tokens")         ? PART_OUTPUT_TOKENS
               : IS(key, "completion_tokens_details") ? PART_OUTPUT_DETAILS
                                                      : PART_OTHER;
    case PART_OUTPUT_DETAILS:
        return IS(key, "reasoning_tokens") ? PART_REASONING_TOKENS : PART_OTHER;
    default:
        return PART_OTHER;
    }
}

static Part element_of(Part owner)
{
    /* Some servers give content as a list of parts, which counts as a list of calls does. */
    return owner == PART_CHOICES                            ? PART_CHOICE
           : owner == PART_TOOL_CALLS || owner == PART_TEXT ? PART_TOOL_CALL
                                                            : PART_OTHER;
}

static void take_count(Span digits, uint64_t *count)
{
    uint64_t value;
    if (span_to_u64(digits, &value) && value <= USAGE_MAX_TOKENS)
        *count = value;
}

static void take_value(LlmChunk *chunk, Part part, JsonToken token)
{
    bool has_text = token.kind == TOKEN_STRING && token.text.length > 2;
    if (part == PART_TEXT) {
        chunk->has_token |= has_text;
    } else if (part == PART_REASONING) {
        chunk->has_token |= has_text;
        chunk->has_reasoning |= has_text;
    } else if (part == PART_TOOL_CALL) {
        chunk->has_token |= token.kind == TOKEN_OBJECT;
    } else if (part == PART_FINISH_REASON && has_text) {
        chunk->is_finished = true;
        chunk->is_error |= IS(token.text, "error") || IS(token.text, "abort");
    } else if (part == PART_OBJECT_NAME) {
        chunk->is_error |= IS(token.text, "error");
    } else if (part == PART_ERROR) {
        chunk->is_error |= has_text || token.kind == TOKEN_OBJECT || token.kind == TOKEN_TRUE;
    } else if (part == PART_INPUT_TOKENS) {
        take_count(token.text, &chunk->input_tokens);
    } else if (part == PART_OUTPUT_TOKENS) {
        take_count(token.text, &chunk->output_tokens);
    } else if (part == PART_REASONING_TOKENS) {
        take_count(token.text, &chunk->reasoning_tokens);
    }
}

/* With the scanner inlined, its state and each token stay in registers. */
__attribute__((flatten)) static bool read_object(Span data, LlmChunk *chunk)
{
    JsonScanner scanner = {0};
    if (json_scan(&scanner, &data).kind != TOKEN_OBJECT)
        return false;
    uint8_t owners[JSON_SCAN_MAX_DEPTH + 1]; /* the Part of each open object and array */
    owners[1] = PART_CHUNK;
    Part next = PART_OTHER;
    for (JsonToken token; (token = json_scan(&scanner, &data)).kind >= TOKEN_CLOSE;) {
        if (token.kind == TOKEN_KEY) {
            next = member_of(owners[scanner.depth], token.text);
            continue;
        }
        if (token.kind != TOKEN_CLOSE && next != PART_OTHER)
            take_value(chunk, next, token);
        if (token.kind == TOKEN_OBJECT || token.kind == TOKEN_ARRAY)
            owners[scanner.depth] = (uint8_t)next;
        if (scanner.depth && !scanner.in_object)
            next = element_of(owners[scanner.depth]);
    }
    return json_scan_is_complete(&scanner);
}

bool llm_chunk_read(Span data, LlmChunk *chunk)
{
    *chunk = (LlmChunk){0};
    if (read_object(data, chunk))
        return true;
    data = span_trim(data);
    *chunk = (LlmChunk){.is_finished = span_equal(data, SPAN("[DONE]"))};
    return chunk->is_finished || !data.length;
}

Span llm_chunk_error_message(Span data)
{
    Span error = json_member(data, SPAN("error"));
    Span message = json_text_kind(error) == TOKEN_STRING
                       ? error
                       : json_member(error.length ? error : data, SPAN("message"));
    return json_text_kind(message) == TOKEN_STRING ? message : (Span){0};
}
