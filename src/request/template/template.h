/* Text with {RAND:min:max}, {SEQ:start} and {CSV:column} in it, compiled once and filled in often.
 */
#pragma once

#include "request/formats/data.h"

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
    bool literal; /* nothing is a placeholder */
} Scope;

/* All zeros is an empty template. */
typedef struct {
    Buffer text; /* as typed, with the placeholders; append to it, then compile what was appended */
    struct Piece *pieces;
    size_t piece_count;
    size_t most_filled_bytes; /* the most that the pieces can add to the text, any target aside */
    uint64_t counters;        /* a bit for each that it uses */
} Template;

/* What one request puts in. */
typedef struct {
    uint64_t random_state;
    size_t body_bytes;
    Span target;
    uint64_t counts[TEMPLATE_MAX_COUNTERS]; /* only those in use are set */
} Filling;

/* Checks the placeholders in some text. On failure `*line` has grown by the lines before the bad
 * one. */
bool template_check(Span text, const Scope *scope, size_t *line, Error *error);

bool template_has_placeholder(Span text);
bool template_is_one_placeholder(Span text);

/* Each of these appends text and compiles its placeholders, escaping data for that place. */
bool template_add_target(Template *template, Span text, Scope *scope, Error *error);
bool template_add_field(Template *template, Span name, Span text, Scope *scope, Error *error);

/* Compiles the whole text as a body. */
bool template_compile_body(Template *template, Span content_type, Scope *scope, Error *error);

/* Each of these appends a gap for that member of the filling. */
void template_add_length_gap(Template *template);
void template_add_target_gap(Template *template);

/* Writes at most template_most_bytes plus the filling's target. */
Span template_fill(const Template *template, Filling *filling, char *out);

void template_free(Template *template);

static inline size_t template_most_bytes(const Template *template)
{
    return template->text.length + template->most_filled_bytes;
}
