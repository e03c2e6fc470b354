/* One thread's Transport on its rings. */
#pragma once

#include "xdp/rings.h"

typedef struct {
    const Interface *interface;
    const Filter *filter;
    ThreadRings *rings;
    uint32_t thread;
    uint64_t secret; /* for its TCP */
    int wake_fd;     /* an eventfd, which stays the caller's */
} PacketTransportSpec;

/* What the spec points to must outlive the transport. */
Transport *packet_transport_new(const PacketTransportSpec *spec);
