/* Finding one value by its JSONPath, in text that arrives in pieces. */
#pragma once

#include "base/error.h"
#include "base/json/value.h"

typedef struct JsonPath JsonPath;

/*
 * Reads `$` and then any of .name, ['name'], ["name"], [2], [-1], .* and [*]. Anything else that
 * RFC 9535 has, such as `..`, slices and filters, is refused by name. NULL on error.
 */
JsonPath *json_path_new(Span text, Error *error);
void json_path_free(JsonPath *path);

typedef enum {
    JSON_SEARCHING,
    JSON_FOUND,
    JSON_ABSENT,   /* the text is JSON, and has no such value */
    JSON_NOT_JSON, /* a fault, or the end of the text, came before the value's end */
    JSON_TOO_DEEP,
    JSON_TOO_LONG, /* the value has more than `max_bytes`, or the array of a negative index has */
} JsonFinding;

/* A search for the first value in the text that the path selects. All zeros is a new search. */
typedef struct {
    JsonFinding finding;
    Buffer value; /* once found, its text as written; the rest is the search's own */
    JsonScanner scanner;
    uint32_t entered; /* how many of the open objects and arrays lie on the path */
    uint64_t index;   /* of the next element, in the innermost of those */
    bool key_matches, is_keeping, is_within_token;
} JsonSearch;

/* Starts again, and keeps the memory of `value`, which the caller frees in the end. */
void json_search_reset(JsonSearch *search);

/* Takes more of the text. Once there is a finding, it reads no further. */
void json_search_take(JsonSearch *search, const JsonPath *path, Span bytes, size_t max_bytes);

/* The text has ended. Never gives JSON_SEARCHING. */
JsonFinding json_search_end(JsonSearch *search, const JsonPath *path, size_t max_bytes);
