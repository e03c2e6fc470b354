/*
 * A JSON (RFC 8259) scanner for text that arrives in pieces. It allocates nothing, builds no tree,
 * and gives the same answer however the text is cut. It passes over a leading byte order mark, and
 * does not check that strings are UTF-8.
 *
 * value.h is easier for text that is all in memory, and path.h finds one value in a stream.
 */
#pragma once

#include "base/span.h"

enum { JSON_SCAN_MAX_DEPTH = 512 };

/* The names differ from jansson's, so that one file can use both. */
typedef enum {
    TOKEN_NONE, /* the bytes are used up */
    TOKEN_INVALID,
    TOKEN_TOO_DEEP,
    TOKEN_CLOSE, /* of an object or an array */
    TOKEN_KEY,
    TOKEN_OBJECT, /* this and all below begin a value */
    TOKEN_ARRAY,
    TOKEN_STRING,
    TOKEN_NUMBER,
    TOKEN_TRUE,
    TOKEN_FALSE,
    TOKEN_NULL,
} JsonKind;

typedef struct {
    Span text; /* as written, with any quotes and escapes; it points into the caller's bytes */
    JsonKind kind;
    bool is_partial; /* the bytes ended inside it: the next token is more of it, perhaps empty */
} JsonToken;

/* All zeros is the start of a text. */
typedef struct {
    uint16_t depth; /* how many objects and arrays are open; the rest is the scanner's own */
    uint8_t expected;
    uint8_t unfinished; /* the kind of a partial token */
    uint8_t progress;   /* within that token */
    bool in_object;
    uint8_t outer_in_object[JSON_SCAN_MAX_DEPTH / 8];
} JsonScanner;

/*
 * Takes the next token from the front of `*bytes`. Commas and colons are checked, and are not
 * tokens. After TOKEN_INVALID or TOKEN_TOO_DEEP, every call gives the same again.
 */
JsonToken json_scan(JsonScanner *scanner, Span *bytes);

/* Whether the text so far is one whole value. A number that is the whole text stays partial. */
bool json_scan_is_complete(const JsonScanner *scanner);

static inline bool json_token_is_fault(JsonToken token)
{
    return token.kind == TOKEN_INVALID || token.kind == TOKEN_TOO_DEEP;
}
