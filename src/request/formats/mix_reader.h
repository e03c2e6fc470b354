/* The state of reading a .http file, shared by the parts of its reader. */
#pragma once

#include "request/catalog.h"
#include "request/formats/variables.h"

typedef struct {
    Catalog *catalog; /* NULL while the file is only searched for its server */
    bool is_journey;
    Lines lines; /* after a failure, its number is the line to blame */
    Variables variables;
    Buffer expanded; /* the line last given by mix_expand */
    size_t included_bytes;
    size_t request_count; /* read so far, but for those left out */
    Error *error;
} MixReader;

/* What lies between two ### lines. */
typedef struct {
    Buffer name, method, target;
    uint32_t weight; /* in thousandths */
    Expectation expectation;
    Step step;
    Draft draft;
    unsigned directives; /* a bit for each kind that it has had */
    bool is_graphql;
    bool forbids_encoding; /* it has "# @no-auto-encoding" */

    /* Numbers of lines, each 0 if there is none. */
    size_t request_line;
    size_t
        last_line; /* of the request: only a handler, comments, variables and blank lines follow */
    size_t stray_line; /* of the first directive after that, which belongs to no request */
} MixBlock;

/* Takes the next line, unless the block ends there. */
bool mix_next_line(MixReader *reader, Span *line);

/* Replaces the variables in `*text` and checks its placeholders. Valid until the next call. */
bool mix_expand(MixReader *reader, Span *text);

/* Whether a trimmed line is a comment. */
bool mix_is_comment(Span line);

/* Acts on a comment if it is a directive, such as "# @name". */
bool mix_read_comment(MixReader *reader, MixBlock *block, Span comment);

/* Reads a weight, into thousandths. */
bool mix_parse_weight(Span value, uint32_t *weight);

/* Whether a trimmed line begins as "Name:" does. */
bool mix_looks_like_field(Span line);

/* Refuses a trimmed line that asks the editor to do something with the response. */
bool mix_check_no_handler(Span line, Error *error);

/* Whether a trimmed line begins a response handler, as "> {%" does. */
bool mix_is_handler(Span line);

/* Reads the handler that this line begins. Each client.global.set() in it becomes a capture. */
bool mix_read_handler(MixReader *reader, MixBlock *block, Span line);

/* Turns a body that is a GraphQL query, and any variables, into the JSON that carries them. */
bool mix_wrap_graphql(MixBlock *block, Error *error);

/* Adds a whole request to the catalog. */
bool mix_add_block(MixReader *reader, MixBlock *block);

/* Notes the server that a request names in `first_url`, if it is the first to name one. */
bool mix_note_server(MixReader *reader, const MixBlock *block, Buffer *first_url);

/* Reads the headers, and the blank line after them. */
bool mix_read_fields(MixReader *reader, MixBlock *block);

/* Reads from there to the request's last line. */
bool mix_read_body(MixReader *reader, MixBlock *block);

/* Whether a line of a body names a file, as "< ./file" does. */
bool mix_is_include(Span line);

/* Appends the file that such a line names. */
bool mix_include(MixReader *reader, Span line, Buffer *body);
