/*
 * Virtual time. Threads are fibers that run one at a time, and the clock moves only when all of
 * them sleep, straight to the next thing that happens. So a run repeats exactly, and takes no real
 * time.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct World World;
typedef struct Fiber Fiber;

/* The caller becomes its first fiber. */
World *world_new(void);
void world_free(World *world);

int64_t world_now_ns(const World *world);

/* Has something happen at a time. Those of one time happen in the order in which they were set. */
void world_at(World *world, int64_t time_ns, void (*happen)(void *subject, uint64_t detail),
              void *subject, uint64_t detail);

Fiber *world_start(World *world, void (*work)(void *), void *argument);
void world_join(World *world, Fiber *fiber);
Fiber *world_current(const World *world);

/* Sleeps until a time, or, if it is `wakeable`, until world_wake. */
void world_sleep(World *world, int64_t until_ns, bool wakeable);
void world_wake(World *world, Fiber *fiber);
