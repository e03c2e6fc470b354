/* What a run was judged to be. analysis/verdict.h does the judging. */
#pragma once

#include <stdbool.h>

typedef enum {
    LIMIT_NONE,
    LIMIT_GENERATOR,
    LIMIT_CONNECTIONS,
    LIMIT_SERVER,
    LIMIT_ERRORS,
    LIMIT_COUNT
} Limit;
extern const char *const LIMIT_KEYS[LIMIT_COUNT];

enum { VERDICT_MAX_NOTES = 16 };

/* Its text is printable. */
typedef struct {
    bool valid;
    Limit limit;
    char *message; /* a sentence or two: what gave way and what to do about it */
    char *notes[VERDICT_MAX_NOTES];
    unsigned note_count;
} Verdict;

/* Adds a note, made printable. Those past VERDICT_MAX_NOTES are dropped. */
void verdict_note(Verdict *verdict, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Replaces the verdict's judgement and message, and keeps its notes. */
void verdict_set(Verdict *verdict, bool valid, Limit limit, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

void verdict_free(Verdict *verdict);
