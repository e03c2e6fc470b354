/* Timers, earliest first: a binary heap whose members live inside the items they wake. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* All zeros is a timer that is not set. */
typedef struct {
    int64_t at_ns;
    size_t place; /* 1 + its index in the heap, or 0 */
} Deadline;

/* All zeros is an empty heap. */
typedef struct {
    Deadline **heap;
    size_t count, capacity;
} Deadlines;

/* Sets a timer, or moves it if it is set. */
void deadlines_set(Deadlines *all, Deadline *timer, int64_t at_ns);

/* Harmless on a timer that is not set. */
void deadlines_cancel(Deadlines *all, Deadline *timer);

/* Removes and returns a timer that is due at `now_ns`, the earliest first, or NULL. */
Deadline *deadlines_take_due(Deadlines *all, int64_t now_ns);

void deadlines_free(Deadlines *all);

/* When the first timer is due, or INT64_MAX. */
static inline int64_t deadlines_next_ns(const Deadlines *all)
{
    return all->count ? all->heap[0]->at_ns : INT64_MAX;
}
