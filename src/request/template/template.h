/*
 * Text with placeholders in it, compiled once and filled in often. They are {RAND:min:max},
 * {SEQ:start} and {CSV:column} and, in a .http file, each {{name}} that it has declared as a gap.
 */
#pragma once

#include "request/formats/data.h"
#include "request/template/gaps.h"
#include "request/url.h"

/*
 * A counter goes up by one for each request that uses it. The first picks the row of data; each
 * other belongs to the {SEQ} placeholders of one start.
 */
enum { TEMPLATE_ROW_COUNTER = 0, TEMPLATE_MAX_COUNTERS = 64 };

/* What the templates of one source share. */
typedef struct {
    Data data; /* all zeros without --data */
    uint64_t sequence_starts[TEMPLATE_MAX_COUNTERS];
    unsigned sequence_count;
    Gaps gaps;         /* of the .http file that is being read */
    const Url *server; /* of the request that is being compiled */
    bool reads_data;   /* some template has a column in it */
    bool literal;      /* nothing is a placeholder */
} Scope;

/* All zeros is an empty template. */
typedef struct {
    Buffer text; /* as typed, with the placeholders; append to it, then compile what was appended */
    struct Piece *pieces;
    size_t piece_count;
    size_t most_filled_bytes; /* the most that the pieces can add to the text, any target aside */
    uint64_t counters;        /* a bit for each that it uses */
    uint64_t variables;       /* a bit for each of a user's variables that it uses */
    char *boundary;           /* of a multipart body, which no variable may hold; or NULL */
} Template;

/* What one request puts in. */
typedef struct {
    uint64_t random_state;
    uint64_t number; /* of the request, across shards */
    size_t body_bytes;
    Span target;
    const Span *values; /* a user's variables, by number; `data` is NULL in one that is not set */
    uint64_t counts[TEMPLATE_MAX_COUNTERS]; /* only those in use are set */
} Filling;

/*
 * Checks the placeholders in some text. On failure `*line` has grown by the lines before the bad
 * one.
 */
bool template_check(Span text, const Scope *scope, size_t *line, Error *error);

/*
 * These three take any {{name}} for a placeholder, as it is once a file's variables are replaced.
 */
bool template_has_placeholder(Span text);
bool template_is_one_placeholder(Span text);
size_t template_placeholder_length(Span text); /* of the one that it begins with, or 0 */

/* Each of these appends text and compiles its placeholders, escaping data for that place. */
bool template_add_target(Template *template, Span text, Scope *scope, Error *error);
bool template_add_field(Template *template, Span name, Span text, Scope *scope, Error *error);

/* Likewise, for text that is compared and not sent: nothing is escaped. */
bool template_add_text(Template *template, Span text, Scope *scope, Error *error);

/* Likewise, for text that is sent in base64 once it is filled in. */
bool template_add_base64(Template *template, Span text, Scope *scope, Error *error);

/* Compiles the whole text as a body. */
bool template_compile_body(Template *template, Span content_type, Scope *scope, Error *error);

/* Likewise, as JSON whose first `query_bytes` end with the string that holds a GraphQL query. */
bool template_compile_graphql(Template *template, size_t query_bytes, Scope *scope, Error *error);

/* Each of these appends a piece for that member of the filling. */
void template_add_length_piece(Template *template);
void template_add_target_piece(Template *template);

/* Writes a part of the request of this number, and gives the end of what it wrote. */
typedef char *(*TemplateMaker)(const void *self, uint64_t number, char *out);

/*
 * Appends a piece that a function fills. It is not for a journey, whose requests have no numbers.
 */
void template_add_made_piece(Template *template, TemplateMaker put, const void *self,
                             size_t most_bytes);

/*
 * Whether each of the user's variables that it uses is set, and can go where it is used. A template
 * with `variables` must pass this before it is filled. `why` never shows a value.
 */
bool template_accepts(const Template *template, const Filling *filling, Error *why);

/* template_most_bytes, and the most that the user's variables add. */
size_t template_room(const Template *template, const Filling *filling);

/* Writes at most template_room plus the filling's target. */
Span template_fill(const Template *template, Filling *filling, char *out);

/* Fills it in at the end of a buffer. */
void template_append(Buffer *out, const Template *template, Filling *filling);

/* Appends the text with one `mark` in place of each placeholder. */
void template_outline(const Template *template, char mark, Buffer *out);

void template_free(Template *template);

static inline size_t template_most_bytes(const Template *template)
{
    return template->text.length + template->most_filled_bytes;
}
