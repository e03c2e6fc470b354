/* A value as each place in a request needs it, so that it cannot end that place or add to it. */
#pragma once

#include "base/buffer.h"

typedef enum {
    ESCAPE_NONE,
    ESCAPE_URL,    /* also a form's field */
    ESCAPE_TARGET, /* a whole path and query, such as a Location header gives */
    ESCAPE_HEADER,
    ESCAPE_PART_HEAD,      /* in the head of a multipart body's part, as a file's name is */
    ESCAPE_JSON,           /* inside a string */
    ESCAPE_JSON_VALUE,     /* outside one: JSON stays as it is, and other text becomes a string */
    ESCAPE_GRAPHQL_STRING, /* inside a string of a query, which is itself inside a JSON string */
    ESCAPE_GRAPHQL_WORD,   /* in a query, outside its strings */
    ESCAPE_XML,
    ESCAPE_COUNT
} Escape;

/* Why no escaping can make the value safe there, as the end of a sentence about it; or NULL. */
const char *escape_objection(Span value, Escape escape);

/* Writes at most escape_most_bytes, and gives the end of what it wrote. */
char *escape_put(char *out, Span value, Escape escape);

void escape_append(Buffer *out, Span value, Escape escape);

/* The worst case is a control character in a GraphQL string, which becomes \\u0001. */
static inline size_t escape_most_bytes(size_t value_bytes)
{
    return 7 * value_bytes + 2;
}
