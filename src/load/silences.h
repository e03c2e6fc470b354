/*
 * Finds the times when the whole server stopped answering. A silence is a gap between two
 * responses, on any connections of any threads. It was a stall as far as some request spent it
 * waiting and was then answered promptly: a gap among requests that are slow anyway is no stall,
 * nor is one in which nothing was asked. Times are from the window's start.
 */
#pragma once

#include <stdatomic.h>

#include "result/result.h"

/* Set the first, which the run's threads share, and zero the rest. */
typedef struct {
    _Atomic int64_t *last_answer_ns; /* starts as LONG_AGO_NS */
    int64_t from_ns, to_ns;          /* the latest silence that this thread saw end */
    int64_t stalled_from_ns;         /* how much of it is known to have been a stall */
    Stalls stalls;
} Silences;

/* Hears of a response, or that we gave up on one. Only a silence that began before `end_ns` counts.
 */
void silences_note_answer(Silences *silences, int64_t sent_ns, int64_t arrival_ns, int64_t end_ns);

/* Adds the latest silence to `stalls`, if it was one. */
void silences_close(Silences *silences, int64_t end_ns);
