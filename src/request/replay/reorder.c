#include "request/replay/reorder.h"

#include <stdlib.h>

#include "base/bounds.h"
#include "base/list.h"

static size_t bytes_of(const HeldRequest *held)
{
    return sizeof *held + held_bytes(held).length;
}

bool reorder_add(Reorder *reorder, HeldRequest *held)
{
    int64_t time_ns = held->time.at_ns;
    if (time_ns < reorder->taken_ns) {
        free(held);
        return false;
    }
    reorder->bytes += bytes_of(held);
    if (reorder->first && time_ns < reorder->last->time.at_ns) {
        deadlines_set(&reorder->stragglers, &held->time, time_ns);
        reorder->has_reordered = true;
        return true;
    }
    held->next = NULL;
    *(reorder->first ? &reorder->last->next : &reorder->first) = held;
    reorder->last = held;
    return true;
}

HeldRequest *reorder_take(Reorder *reorder)
{
    /* A straggler is earlier than the queue's last, so the queue is never the first to run out. */
    HeldRequest *held = reorder->first;
    if (!held)
        return NULL;
    Deadline *straggler = deadlines_take_due(&reorder->stragglers, held->time.at_ns - 1);
    if (straggler)
        held = CONTAINER_OF(straggler, HeldRequest, time);
    else
        reorder->first = held->next;
    __builtin_prefetch(reorder->first);
    reorder->bytes -= bytes_of(held);
    reorder->taken_ns = held->time.at_ns;
    return held;
}

void reorder_clear(Reorder *reorder)
{
    for (HeldRequest *held; (held = reorder_take(reorder));)
        free(held);
    deadlines_free(&reorder->stragglers);
    *reorder = (Reorder){0};
}
