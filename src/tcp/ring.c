#include "tcp/ring.h"

#include <stdlib.h>

#include "base/memory.h"

enum { SMALLEST_BYTES = 256, SPARE_LIMIT_BYTES = 32 << 20 };

static void **spares_of(TcpRingPool *pool, uint32_t capacity)
{
    return &pool->spares[__builtin_ctz(capacity / SMALLEST_BYTES) / 2];
}

static TcpRing borrow(TcpRingPool *pool, uint32_t capacity)
{
    void **spares = spares_of(pool, capacity), *block = *spares;
    pool->lent_bytes += capacity;
    if (!block)
        return (TcpRing){memory_resize(NULL, capacity, 1), capacity};
    *spares = *(void **)block;
    pool->spare_bytes -= capacity;
    return (TcpRing){block, capacity};
}

void tcp_ring_grow(TcpRingPool *pool, TcpRing *ring, uint32_t wanted_bytes, TcpRange in_use)
{
    uint32_t capacity = SMALLEST_BYTES;
    while (capacity < wanted_bytes)
        capacity *= 4;
    while (capacity > TCP_RING_ASSURED_BYTES && pool->lent_bytes + capacity > pool->limit_bytes)
        capacity /= 4;
    if (capacity <= ring->capacity)
        return;

    TcpRing grown = borrow(pool, capacity);
    while (in_use.start != in_use.end) {
        uint32_t at = in_use.start & (ring->capacity - 1);
        uint32_t count = min_u32(in_use.end - in_use.start, ring->capacity - at);
        tcp_ring_write(&grown, in_use.start, ring->bytes + at, count);
        in_use.start += count;
    }
    tcp_ring_release(pool, ring);
    *ring = grown;
}

void tcp_ring_release(TcpRingPool *pool, TcpRing *ring)
{
    if (!ring->bytes)
        return;
    pool->lent_bytes -= ring->capacity;
    if (pool->spare_bytes + ring->capacity > SPARE_LIMIT_BYTES) {
        free(ring->bytes);
    } else {
        void **spares = spares_of(pool, ring->capacity);
        *(void **)ring->bytes = *spares;
        *spares = ring->bytes;
        pool->spare_bytes += ring->capacity;
    }
    *ring = (TcpRing){0};
}

void tcp_ring_pool_free(TcpRingPool *pool)
{
    for (size_t size = 0; size < TCP_RING_SIZES; size++) {
        for (void *block = pool->spares[size], *next; block; block = next) {
            next = *(void **)block;
            free(block);
        }
    }
}
