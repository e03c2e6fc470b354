/*
 * A file on its way to its name. A draft is written beside its destination and then renamed, so
 * that the destination holds either all of the old content or the new. A device, a pipe and
 * standard output ("-") cannot be replaced, and are written in place.
 */
#pragma once

#include "base/error.h"
#include "base/span.h"

typedef struct {
    const char *path; /* as the user gave it */
    int descriptor;
    char *destination; /* where the path's links lead; NULL if it is written in place */
    char *temporary;   /* the draft's own name, until it is published */
    char *backup;      /* where draft_publish moved the old file, or NULL */
} Draft;

/* Whether a draft could be opened there. It changes nothing, so call it before a run. */
bool draft_check(const char *path, Error *error);

/*
 * The absolute name that a draft would replace, the same however the path is spelt, for free().
 * NULL if it would be written in place.
 */
char *draft_destination(const char *path);

/* Call draft_close whether or not it succeeds. `path` must outlive the draft. */
bool draft_open(Draft *draft, const char *path, Error *error);

/* Returns once the content, and all that was written to the descriptor before it, is on disk. */
bool draft_write(Draft *draft, Span content, Error *error);

/*
 * Gives the draft its name; it may still be written afterwards. With `back_up`, the old file moves
 * to the first free name of NAME.~1~, NAME.~2~ and so on.
 */
bool draft_publish(Draft *draft, bool back_up, Error *error);

/* Each ends a backup, if there is one: by deleting it, or by giving it its name back. */
void draft_drop_backup(Draft *draft);
void draft_restore_backup(Draft *draft);

/*
 * Writes a new file that only its owner may read: `before`N`after`, for the first N from 1 that is
 * free. Nothing is left of it after a failure.
 */
bool draft_write_numbered(const char *before, const char *after, Span content, Error *error);

/* Deletes a draft that was never published. */
void draft_close(Draft *draft);
