/*
 * Puts requests into the order of their times. A server writes a line when a request ends, so a
 * slow request comes after quicker ones that began later. Most lines are in order and pass through
 * a queue. Only the stragglers pay for a heap.
 */
#pragma once

#include "request/replay/held.h"

/* All zeros is empty. */
typedef struct {
    HeldRequest *first, *last;
    Deadlines stragglers;
    size_t bytes;     /* of all that it holds */
    int64_t taken_ns; /* the time of the latest that was taken */
    bool has_reordered;
} Reorder;

/* Takes the request over. False, having freed it, if a later one has already been taken. */
bool reorder_add(Reorder *reorder, HeldRequest *held);

/* The earliest, for free(); or NULL. */
HeldRequest *reorder_take(Reorder *reorder);

/* Frees all that it holds, and leaves it empty. */
void reorder_clear(Reorder *reorder);
