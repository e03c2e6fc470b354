#include "world.h"

#include <assert.h>
#include <stdlib.h>
#include <ucontext.h>

#include "base/bounds.h"
#include "base/memory.h"
#include "base/units.h"

#ifndef __has_feature
#define __has_feature(feature) 0
#endif
#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
#include <sanitizer/common_interface_defs.h>
#else
#define __sanitizer_start_switch_fiber(...) (void)0
#define __sanitizer_finish_switch_fiber(...) (void)0
#endif

enum { STACK_BYTES = 256 * 1024, MAX_FIBERS = 16 };

/* The clock's first reading; and one that no scenario reaches unless the engine hangs. */
#define DAWN_NS (1000 * NS_PER_S)
#define DOOM_NS (100000 * NS_PER_S)

struct Fiber {
    ucontext_t context;
    const void *stack;
    size_t stack_bytes;
    void (*work)(void *);
    void *argument;
    int64_t wake_ns;
    bool wakeable, has_ended;
    Fiber *joiner;
};

typedef struct {
    int64_t time_ns;
    uint64_t order;
    void (*happen)(void *, uint64_t);
    void *subject;
    uint64_t detail;
} Event;

struct World {
    int64_t now_ns;
    Event *events; /* a binary heap */
    size_t event_count, event_room;
    uint64_t events_set;
    Fiber *fibers[MAX_FIBERS];
    size_t fiber_count;
    Fiber first, *current, *previous;
};

/* makecontext cannot pass a pointer to a new fiber. */
static World *starting_world;

World *world_new(void)
{
    World *world = memory_new(1, sizeof *world);
    world->now_ns = DAWN_NS;
    world->current = world->fibers[world->fiber_count++] = &world->first;
    return world;
}

void world_free(World *world)
{
    assert(world->fiber_count == 1);
    free(world->events);
    free(world);
}

int64_t world_now_ns(const World *world)
{
    return world->now_ns;
}

Fiber *world_current(const World *world)
{
    return world->current;
}

static bool is_before(const Event *a, const Event *b)
{
    return a->time_ns != b->time_ns ? a->time_ns < b->time_ns : a->order < b->order;
}

void world_at(World *world, int64_t time_ns, void (*happen)(void *subject, uint64_t detail),
              void *subject, uint64_t detail)
{
    if (world->event_count == world->event_room)
        world->events = memory_resize(world->events, world->event_room = 2 * world->event_room + 64,
                                      sizeof(Event));
    Event event = {max_ns(time_ns, world->now_ns), world->events_set++, happen, subject, detail};
    size_t at = world->event_count++;
    for (; at && is_before(&event, &world->events[(at - 1) / 2]); at = (at - 1) / 2)
        world->events[at] = world->events[(at - 1) / 2];
    world->events[at] = event;
}

static Event take_event(World *world)
{
    Event *heap = world->events, first = heap[0], last = heap[--world->event_count];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < world->event_count; at = child) {
        child += child + 1 < world->event_count && is_before(&heap[child + 1], &heap[child]);
        if (!is_before(&heap[child], &last))
            break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    return first;
}

static void switch_to(World *world, Fiber *next)
{
    Fiber *self = world->previous = world->current;
    __attribute__((unused)) void *fake_stack = NULL;
    starting_world = world;
    world->current = next;
    __sanitizer_start_switch_fiber(self->has_ended ? NULL : &fake_stack, next->stack,
                                   next->stack_bytes);
    swapcontext(&self->context, &next->context);
    __sanitizer_finish_switch_fiber(fake_stack, &world->previous->stack,
                                    &world->previous->stack_bytes);
}

void world_sleep(World *world, int64_t until_ns, bool wakeable)
{
    world->current->wake_ns = until_ns;
    world->current->wakeable = wakeable;
    for (;;) {
        Fiber *next = world->fibers[0];
        for (size_t i = 1; i < world->fiber_count; i++)
            next = world->fibers[i]->wake_ns < next->wake_ns ? world->fibers[i] : next;
        if (world->event_count && world->events->time_ns <= next->wake_ns) {
            Event event = take_event(world);
            world->now_ns = event.time_ns;
            event.happen(event.subject, event.detail);
            continue;
        }
        assert(next->wake_ns < DOOM_NS);
        world->now_ns = max_ns(world->now_ns, next->wake_ns);
        next->wakeable = false;
        if (next != world->current)
            switch_to(world, next);
        return;
    }
}

void world_wake(World *world, Fiber *fiber)
{
    if (fiber && fiber->wakeable)
        fiber->wake_ns = min_ns(fiber->wake_ns, world->now_ns);
}

static void run_fiber(void)
{
    World *world = starting_world;
    Fiber *self = world->current;
    __sanitizer_finish_switch_fiber(NULL, &world->previous->stack, &world->previous->stack_bytes);
    self->work(self->argument);
    self->has_ended = true;
    world_wake(world, self->joiner);
    world_sleep(world, NEVER_NS, false);
}

Fiber *world_start(World *world, void (*work)(void *), void *argument)
{
    assert(world->fiber_count < MAX_FIBERS);
    Fiber *fiber = world->fibers[world->fiber_count++] = memory_new(1, sizeof *fiber);
    void *stack = memory_resize(NULL, STACK_BYTES, 1);
    *fiber = (Fiber){.stack = stack,
                     .stack_bytes = STACK_BYTES,
                     .work = work,
                     .argument = argument,
                     .wake_ns = world->now_ns};
    getcontext(&fiber->context);
    fiber->context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_BYTES};
    makecontext(&fiber->context, run_fiber, 0);
    return fiber;
}

void world_join(World *world, Fiber *fiber)
{
    fiber->joiner = world->current;
    while (!fiber->has_ended)
        world_sleep(world, NEVER_NS, true);
    size_t place = 0;
    while (world->fibers[place] != fiber)
        place++;
    world->fibers[place] = world->fibers[--world->fiber_count];
    free((void *)fiber->stack);
    free(fiber);
}
