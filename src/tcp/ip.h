/* The parts of an IPv4 or IPv6 address, in network order, as packets and the kernel have them. */
#pragma once

#include "base/span.h"
#include "net/address.h"

static inline Span ip_bytes(const Address *address)
{
    return address->any.sa_family == AF_INET
               ? (Span){(const char *)&address->v4.sin_addr, sizeof address->v4.sin_addr}
               : (Span){(const char *)&address->v6.sin6_addr, sizeof address->v6.sin6_addr};
}

static inline uint16_t ip_port(const Address *address)
{
    return address->any.sa_family == AF_INET ? address->v4.sin_port : address->v6.sin6_port;
}
