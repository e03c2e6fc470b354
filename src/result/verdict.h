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

/* The first four can be believed, and say how the server did. The last says nothing of it. */
typedef enum {
    VERDICT_HELD,
    VERDICT_HELD_WITH_ERRORS,
    VERDICT_OVERLOADED,
    VERDICT_FAILING,
    VERDICT_NOT_MEASURED,
    VERDICT_STATUS_COUNT
} VerdictStatus;
extern const char *const VERDICT_STATUS_KEYS[VERDICT_STATUS_COUNT];

enum { VERDICT_MAX_NOTES = 16 };

/* Its text is printable. */
typedef struct {
    VerdictStatus status;
    bool valid; /* it held, with errors or without */
    Limit limit;
    Limit also;    /* a second suspect, or LIMIT_NONE */
    char *message; /* a sentence or two: what gave way and what to do about it */
    char *notes[VERDICT_MAX_NOTES];
    unsigned note_count;
} Verdict;

/* Adds a note, made printable. Those past VERDICT_MAX_NOTES are dropped. */
void verdict_note(Verdict *verdict, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Replaces the verdict's judgement and message, and keeps its notes. */
void verdict_set(Verdict *verdict, VerdictStatus status, Limit limit, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

void verdict_free(Verdict *verdict);
