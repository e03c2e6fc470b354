/* What kind of thing a file holds, so that an output can tell its own earlier self from another. */
#pragma once

#include "base/buffer.h"

typedef enum {
    CONTENT_NONE, /* no file, or an empty one */
    CONTENT_TEXT,
    CONTENT_PROGRAM, /* or any other binary file */
    CONTENT_PAGE,    /* as tactus writes them */
    CONTENT_JUNIT,   /* likewise */
    CONTENT_MARKUP,  /* any other HTML or XML */
    CONTENT_JSON,    /* that is not a result */

    /* Saved results, which come last. */
    CONTENT_RUN,
    CONTENT_SHARD,
    CONTENT_MERGED,
    CONTENT_BENCHMARK,
    CONTENT_SEARCH,
    CONTENT_PUBLISHED, /* HttpArena's rows */
} ContentKind;

enum { CONTENT_LABEL_SLOTS = 1024 };

typedef struct {
    ContentKind kind;
    uint32_t shard_index; /* of CONTENT_SHARD */
    char opening[24];     /* of CONTENT_JSON: up to its first colon, such as {"passed" */
    bool has_label[CONTENT_LABEL_SLOTS]; /* of CONTENT_TEXT: by the hash of a line's first word */
} Content;

Content content_of(Span bytes);

/* Appends to `bytes` what the output `path` would replace, which may be nothing. */
Content content_of_output(const char *path, Buffer *bytes);

bool content_is_result(const Content *content);
bool content_is_same_kind(const Content *a, const Content *b);

/* Whether it is text under an extension that only tactus's inputs have, such as .lua or .pem. */
bool content_is_an_input(const Content *content, const char *path);

/* What follows the last full stop of the file's name, or an empty span. */
Span content_extension(const char *path);
