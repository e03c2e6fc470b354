/* The integers of QUIC and HTTP/3, whose first two bits give their length (RFC 9000, 16). */
#pragma once

#include "base/span.h"

enum { QUIC_VARINT_MAX_BYTES = 8 };

static inline size_t quic_varint_bytes(char first)
{
    return (size_t)1 << ((uint8_t)first >> 6);
}

/* Removes one from the front of `*rest`. False, with nothing removed, unless it is whole. */
static inline bool quic_varint_take(Span *rest, uint64_t *value)
{
    if (!rest->length || rest->length < quic_varint_bytes(*rest->data))
        return false;
    Span bytes = span_take(rest, quic_varint_bytes(*rest->data));
    *value = (uint8_t)*bytes.data & 0x3f;
    for (size_t i = 1; i < bytes.length; i++)
        *value = *value << 8 | (uint8_t)bytes.data[i];
    return true;
}

/* Writes a value below 2^62 in as few bytes as it can, and gives their number. */
static inline size_t quic_varint_write(char *room, uint64_t value)
{
    unsigned power = value < 1 << 6 ? 0 : value < 1 << 14 ? 1 : value < 1 << 30 ? 2 : 3;
    size_t length = (size_t)1 << power;
    value |= (uint64_t)power << (8 * length - 2);
    for (size_t i = length; i-- > 0; value >>= 8)
        room[i] = (char)(value & 0xff);
    return length;
}
