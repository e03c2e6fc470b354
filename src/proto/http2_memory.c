#include "proto/http2_memory.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

typedef struct Http2Block {
    struct Http2Block *next; /* while it is spare */
    size_t steps;            /* its size class: it has room for one more step than this */
    max_align_t room[];
} Block;

static Block *block_of(void *room)
{
    return (Block *)room - 1;
}

static size_t room_bytes(size_t steps)
{
    return (steps + 1) * HTTP2_MEMORY_STEP_BYTES;
}

static void *take(size_t bytes, void *owner)
{
    Http2Memory *memory = owner;
    size_t steps = bytes / HTTP2_MEMORY_STEP_BYTES;
    Block *block = steps < HTTP2_MEMORY_SIZES ? memory->spare[steps] : NULL;
    if (block) {
        memory->spare[steps] = block->next;
    } else {
        block = memory_resize(NULL, 1, sizeof *block + room_bytes(steps));
        block->steps = steps;
    }
    return block->room;
}

static void give_back(void *room, void *owner)
{
    if (!room)
        return;
    Http2Memory *memory = owner;
    Block *block = block_of(room);
    if (block->steps < HTTP2_MEMORY_SIZES) {
        block->next = memory->spare[block->steps];
        memory->spare[block->steps] = block;
    } else {
        free(block);
    }
}

static void *take_zeroed(size_t count, size_t item_bytes, void *owner)
{
    size_t bytes;
    if (__builtin_mul_overflow(count, item_bytes, &bytes))
        return NULL;
    return memset(take(bytes, owner), 0, bytes);
}

static void *resize(void *old, size_t bytes, void *owner)
{
    size_t old_bytes = old ? room_bytes(block_of(old)->steps) : 0;
    if (old && bytes <= old_bytes)
        return old;
    void *room = take(bytes, owner);
    if (old)
        memcpy(room, old, old_bytes);
    give_back(old, owner);
    return room;
}

nghttp2_mem http2_memory_allocator(Http2Memory *memory)
{
    return (nghttp2_mem){memory, take, give_back, take_zeroed, resize};
}

void http2_memory_free(Http2Memory *memory)
{
    for (size_t steps = 0; steps < HTTP2_MEMORY_SIZES; steps++)
        for (Block *block; (block = memory->spare[steps]);) {
            memory->spare[steps] = block->next;
            free(block);
        }
}
