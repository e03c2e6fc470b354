/*
 * A buffer for a stretch of one stream. A byte's place is its sequence number modulo the capacity,
 * so a segment can be stored ahead of a gap, or read again for a retransmission, without a search.
 * The ring does not know which bytes are in use. Its memory is borrowed from a pool.
 */
#pragma once

#include <stddef.h>
#include <string.h>

#include "tcp/ranges.h"

enum {
    TCP_RING_SIZES = 12,           /* from 256 bytes to 1 GiB, each four times the last */
    TCP_RING_ASSURED_BYTES = 4096, /* any ring may have this much, so that it makes progress */
};

/* All zeros is a ring with no memory. */
typedef struct {
    uint8_t *bytes;
    uint32_t capacity;
} TcpRing;

/* All zeros but for the limit is an empty pool. */
typedef struct {
    size_t limit_bytes;
    size_t lent_bytes, spare_bytes;
    void *spares[TCP_RING_SIZES]; /* each spare block begins with a pointer to the next */
} TcpRingPool;

/* Grows to `wanted_bytes`, or as far as the pool's limit allows, and keeps the bytes `in_use`. */
void tcp_ring_grow(TcpRingPool *pool, TcpRing *ring, uint32_t wanted_bytes, TcpRange in_use);

/* Harmless on a ring with no memory. */
void tcp_ring_release(TcpRingPool *pool, TcpRing *ring);

/* For a ring that has become empty. A small one is kept, since the next message will want it. */
static inline void tcp_ring_shrink(TcpRingPool *pool, TcpRing *ring)
{
    if (ring->capacity > TCP_RING_ASSURED_BYTES)
        tcp_ring_release(pool, ring);
}

void tcp_ring_pool_free(TcpRingPool *pool);

static inline void tcp_ring_write(TcpRing *ring, uint32_t sequence, const void *from,
                                  uint32_t count)
{
    uint32_t at = sequence & (ring->capacity - 1), first = min_u32(count, ring->capacity - at);
    memcpy(ring->bytes + at, from, first);
    if (first < count)
        memcpy(ring->bytes, (const uint8_t *)from + first, count - first);
}

static inline void tcp_ring_read(const TcpRing *ring, uint32_t sequence, void *into, uint32_t count)
{
    uint32_t at = sequence & (ring->capacity - 1), first = min_u32(count, ring->capacity - at);
    memcpy(into, ring->bytes + at, first);
    if (first < count)
        memcpy((uint8_t *)into + first, ring->bytes, count - first);
}
