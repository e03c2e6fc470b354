#include "base/deadlines.h"

#include <stdlib.h>

#include "base/memory.h"

static void put(Deadlines *all, size_t index, Deadline *timer)
{
    all->heap[index] = timer;
    timer->place = index + 1;
}

/* Moves `timer` from the hole at `index` to where the order puts it. */
static void sift(Deadlines *all, size_t index, Deadline *timer)
{
    for (; index && all->heap[(index - 1) / 2]->at_ns > timer->at_ns; index = (index - 1) / 2)
        put(all, index, all->heap[(index - 1) / 2]);
    for (size_t child; (child = 2 * index + 1) < all->count; index = child) {
        if (child + 1 < all->count && all->heap[child + 1]->at_ns < all->heap[child]->at_ns)
            child++;
        if (all->heap[child]->at_ns >= timer->at_ns)
            break;
        put(all, index, all->heap[child]);
    }
    put(all, index, timer);
}

void deadlines_set(Deadlines *all, Deadline *timer, int64_t at_ns)
{
    if (!timer->place) {
        if (all->count == all->capacity) {
            all->capacity = 2 * all->capacity + 16;
            all->heap = memory_resize(all->heap, all->capacity, sizeof(Deadline *));
        }
        timer->place = ++all->count;
    }
    timer->at_ns = at_ns;
    sift(all, timer->place - 1, timer);
}

void deadlines_cancel(Deadlines *all, Deadline *timer)
{
    if (!timer->place)
        return;
    Deadline *last = all->heap[--all->count];
    if (last != timer)
        sift(all, timer->place - 1, last);
    timer->place = 0;
}

Deadline *deadlines_take_due(Deadlines *all, int64_t now_ns)
{
    if (!all->count || all->heap[0]->at_ns > now_ns)
        return NULL;
    Deadline *first = all->heap[0];
    deadlines_cancel(all, first);
    return first;
}

void deadlines_free(Deadlines *all)
{
    free(all->heap);
    *all = (Deadlines){0};
}
