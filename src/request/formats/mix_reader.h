/* The state of reading a .http file, shared by the parts of its reader. */
#pragma once

#include "request/catalog.h"
#include "request/formats/variables.h"

typedef struct {
    Catalog *catalog;
    Lines lines; /* after a failure, its number is the line to blame */
    Variables variables;
    Buffer expanded; /* the line last given by mix_expand */
    size_t included_bytes;
    Error *error;
} MixReader;

/* What lies between two ### lines. */
typedef struct {
    Buffer name, method, target;
    uint32_t weight; /* in thousandths */
    Expectation expectation;
    Draft draft;
    size_t request_line; /* 0 until there is one */
} MixBlock;

/* Takes the next line, unless the block ends there. */
bool mix_next_line(MixReader *reader, Span *line);

/* Replaces the variables in `*text` and checks its placeholders. Valid until the next call. */
bool mix_expand(MixReader *reader, Span *text);

/* Whether a trimmed line is a comment. */
bool mix_is_comment(Span line);

/* Acts on a comment if it is a directive, such as "# @name". */
bool mix_read_comment(MixReader *reader, MixBlock *block, Span comment);

/* Reads from the blank line after the headers to the end of the block. */
bool mix_read_body(MixReader *reader, MixBlock *block);
