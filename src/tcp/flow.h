/* The two addresses and two ports that name a connection. */
#pragma once

#include <string.h>

#include "net/address.h"

/* In network order. An IPv4 address is held in its IPv6 form, ::ffff:a.b.c.d. */
typedef struct {
    uint32_t words[4];
} TcpHost;

typedef struct {
    TcpHost local, remote;
    uint16_t local_port, remote_port;
} TcpFlow;

static inline TcpHost tcp_host_of_v4(uint32_t address)
{
    return (TcpHost){{0, 0, htonl(0xffff), address}};
}

static inline bool tcp_host_is_v4(const TcpHost *host)
{
    return !host->words[0] && !host->words[1] && host->words[2] == htonl(0xffff);
}

static inline bool tcp_flow_equals(const TcpFlow *a, const TcpFlow *b)
{
    return !memcmp(a, b, sizeof *a);
}

/* Mixes two words by multiplying them and folding the product's halves together. */
static inline uint64_t tcp_fold(uint64_t a, uint64_t b)
{
    unsigned __int128 product = (unsigned __int128)a * b;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* Without the key, a peer cannot choose flows that collide. It is not a cryptographic hash. */
static inline uint32_t tcp_flow_hash(const TcpFlow *flow, const uint64_t key[static 4])
{
    const uint32_t *local = flow->local.words, *remote = flow->remote.words;
    uint64_t rest = (uint64_t)flow->local_port << 16 | flow->remote_port;
    if (!tcp_host_is_v4(&flow->remote)) {
        for (size_t i = 0; i < 3; i++)
            rest = tcp_fold(((uint64_t)local[i] << 32 | remote[i]) ^ key[2], rest ^ key[3]);
    }
    uint64_t mixed = tcp_fold(((uint64_t)local[3] << 32 | remote[3]) ^ key[0], rest ^ key[1]);
    return (uint32_t)tcp_fold(mixed, UINT64_C(0x9e3779b97f4a7c15));
}
