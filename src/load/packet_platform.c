#include "load/packet_platform.h"

#include <stdlib.h>

#include "base/bounds.h"
#include "base/memory.h"
#include "xdp/engine.h"

typedef struct {
    Platform platform; /* the system's, but for the calls below */
    const Destination *destination;
    AddressList addresses;
    XdpEngine *engine;
} PacketPlatform;

static PacketPlatform *own_of(Platform *platform)
{
    return (PacketPlatform *)platform;
}

static XdpSpec spec_of(const Destination *destination, const AddressList *addresses,
                       uint32_t threads)
{
    return (XdpSpec){.interface = destination->interface,
                     .addresses = addresses->items,
                     .address_count = addresses->count,
                     .source = destination->source_count ? destination->sources : NULL,
                     .threads = threads};
}

bool packet_platform_check(const Destination *destination, Error *error)
{
    if (destination->unix_socket)
        return error_set(error, "--engine xdp needs an Ethernet or veth link, which --unix-socket "
                                "does not use");
    AddressList addresses;
    if (!address_resolve(destination->host, destination->port, &addresses, error))
        return true;
    XdpSpec spec = spec_of(destination, &addresses, 1);
    return xdp_engine_check(&spec, error);
}

static bool resolve(Platform *platform, const Destination *destination, AddressList *addresses,
                    Error *error)
{
    if (!SYSTEM_PLATFORM.resolve(platform, destination, addresses, error))
        return false;
    own_of(platform)->addresses = *addresses;
    return true;
}

static void describe(Platform *platform, GeneratorFacts *facts)
{
    SYSTEM_PLATFORM.describe(platform, facts);
    free(facts->engine);
    facts->engine = span_copy(SPAN("xdp"));
}

/* A connection takes no descriptor here, so there is room for as many as are wanted. */
static uint32_t reserve_sockets(Platform *platform, uint32_t least, uint32_t most, uint32_t threads,
                                Error *error)
{
    PacketPlatform *own = own_of(platform);
    XdpSpec spec = spec_of(own->destination, &own->addresses, threads);
    own->engine = xdp_engine_open(&spec, error);
    return own->engine ? (uint32_t)max_u64(least, most) : 0;
}

static Transport *open_transport(Platform *platform, __attribute__((unused)) Error *error)
{
    return xdp_engine_transport(own_of(platform)->engine);
}

Platform *packet_platform_new(const Destination *destination)
{
    PacketPlatform *own = memory_new(1, sizeof *own);
    own->destination = destination;
    own->platform = SYSTEM_PLATFORM;
    own->platform.resolve = resolve;
    own->platform.describe = describe;
    own->platform.reserve_sockets = reserve_sockets;
    own->platform.open_transport = open_transport;
    return &own->platform;
}

void packet_platform_free(Platform *platform)
{
    if (platform)
        xdp_engine_close(own_of(platform)->engine);
    free(platform);
}
