/* Undoes a body's Content-Encoding as it streams: gzip, deflate, br or zstd. */
#pragma once

#include "base/error.h"
#include "base/span.h"
#include "net/cause.h"

/*
 * A body may inflate to INFLATER_FREE_BYTES, and past that to INFLATER_MAX_RATIO times what has
 * come of it. So a long download or stream can be checked, but a small reply cannot stall a thread.
 */
enum { INFLATER_FREE_BYTES = 16 << 20, INFLATER_MAX_RATIO = 100 };

typedef struct Inflater Inflater;

/* For a body with this Content-Encoding; NULL if that is nothing or "identity". */
Inflater *inflater_new(Span codings);
void inflater_free(Inflater *inflater);

/* Hands what the bytes inflate to, piece by piece, to `take`. After a fault it does nothing. */
void inflater_take(Inflater *inflater, Span bytes, void (*take)(void *context, Span plain),
                   void *context);

/* Whether there is a fault already, whatever may still come. */
bool inflater_has_failed(const Inflater *inflater);

/*
 * Judges a body that has ended: CAUSE_NONE, CAUSE_TOO_LARGE, or CAUSE_MISMATCH if it was corrupt,
 * cut short or in an unknown coding. `why` may be NULL.
 */
Cause inflater_end(const Inflater *inflater, Error *why);
