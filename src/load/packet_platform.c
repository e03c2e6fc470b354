#include "load/packet_platform.h"

#include <assert.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/bounds.h"
#include "base/memory.h"
#include "base/units.h"
#include "xdp/engine.h"

typedef struct {
    Transport *transport;
    void (*work)(void *);
    void *argument;
    void *handle; /* the system's */
    atomic_bool is_joined;
} Thread;

typedef struct {
    Platform platform; /* the system's, but for the calls below */
    const Destination *destination;
    AddressList servers[SOURCE_MAX_ORIGINS]; /* as they were resolved: the run's own first */
    size_t server_count;
    XdpEngine *engine;
    Thread *threads; /* each uses the transport that was opened in its turn */
    uint32_t opened_count, started_count;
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
    PacketPlatform *own = own_of(platform);
    assert(own->server_count < SOURCE_MAX_ORIGINS);
    own->servers[own->server_count++] = *addresses;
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
    XdpSpec spec = spec_of(own->destination, own->servers, threads);
    spec.other_servers = own->servers + 1;
    spec.other_server_count = own->server_count - 1;
    own->threads = memory_new(threads, sizeof(Thread));
    own->engine = xdp_engine_open(&spec, error);
    return own->engine ? (uint32_t)max_u64(least, most) : 0;
}

static Transport *open_transport(Platform *platform, __attribute__((unused)) Error *error)
{
    PacketPlatform *own = own_of(platform);
    return own->threads[own->opened_count++].transport = xdp_engine_transport(own->engine);
}

/*
 * No kernel answers for a thread's connections once its work is done. The server would send again
 * and again, and those frames would fill the room that the threads still at work share with it.
 */
static void work_and_stay(void *argument)
{
    Thread *thread = argument;
    thread->work(thread->argument);
    while (!thread->is_joined)
        thread->transport->wait(thread->transport, NS_PER_S);
}

static void *start_thread(Platform *platform, const Plan *plan, void (*work)(void *),
                          void *argument, Error *error)
{
    PacketPlatform *own = own_of(platform);
    Thread *thread = &own->threads[own->started_count++];
    thread->work = work;
    thread->argument = argument;
    thread->handle = SYSTEM_PLATFORM.start_thread(platform, plan, work_and_stay, thread, error);
    return thread->handle ? thread : NULL;
}

static void join_thread(Platform *platform, void *handle)
{
    Thread *thread = handle;
    thread->is_joined = true;
    thread->transport->wake(thread->transport);
    SYSTEM_PLATFORM.join_thread(platform, thread->handle);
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
    own->platform.start_thread = start_thread;
    own->platform.join_thread = join_thread;
    return &own->platform;
}

void packet_platform_free(Platform *platform)
{
    if (!platform)
        return;
    xdp_engine_close(own_of(platform)->engine);
    free(own_of(platform)->threads);
    free(platform);
}
