/* A quick hash, for tables and for telling inputs apart. It keeps no secret. */
#pragma once

#include "base/random.h"
#include "base/span.h"

static inline uint64_t hash_number(uint64_t hash, uint64_t number)
{
    hash ^= number;
    return random_next(&hash);
}

/* Goes on from an earlier hash, or from 0. */
static inline uint64_t hash_bytes(uint64_t hash, Span bytes)
{
    uint64_t word, last = bytes.length;
    for (; bytes.length >= sizeof word; span_take(&bytes, sizeof word)) {
        memcpy(&word, bytes.data, sizeof word);
        hash = hash_number(hash, word);
    }
    for (size_t i = 0; i < bytes.length; i++)
        last = last << 8 | (unsigned char)bytes.data[i];
    return hash_number(hash, last);
}
