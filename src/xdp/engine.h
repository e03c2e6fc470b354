/*
 * The packet engine: transports that send and receive Ethernet frames through AF_XDP, with the TCP
 * of tcp/stack.h between them and their caller. Its parts are
 *
 *     tables     asks the kernel about interfaces, routes and neighbours
 *     ports      finds local ports that the kernel will not use
 *     filter     the XDP program, which stamps our packets and steers each to its thread
 *     rings      the AF_XDP sockets, one for each thread on each receive queue
 *     paths      remembers one thread's source address and next hop for each destination
 *     outbox     when a client's bytes go to the kernel
 *     moderation when a thread lets responses collect before it looks
 *     transport  one thread's loop over the above
 *
 * A build without libxdp and libbpf has only this header's calls, which say what to install.
 */
#pragma once

#include "net/transport.h"

typedef struct {
    const char *interface; /* NULL for the one that `addresses` belong to */
    bool listens; /* its transports then listen, each on the same addresses, and do not connect */

    /* Where to connect, of which some may be out of reach; or the one address to listen on. */
    const Address *addresses;
    size_t address_count;
    const AddressList *other_servers; /* which must be behind the same interface */
    size_t other_server_count;
    const Address *source; /* one of those to connect from, or NULL */

    uint32_t threads;
} XdpSpec;

typedef struct XdpEngine XdpEngine;

/* Whether the build, the privileges and the interface will do. It changes nothing. */
bool xdp_engine_check(const XdpSpec *spec, Error *error);

/* Attaches to the interface until xdp_engine_close, or until the process ends in any way. */
XdpEngine *xdp_engine_open(const XdpSpec *spec, Error *error);

/*
 * The next thread's transport, of the spec's `threads`. Each must be in use, since each is dealt
 * its share of the packets. Freeing one lets its closed connections finish parting, for a short
 * time.
 */
Transport *xdp_engine_transport(XdpEngine *engine);

/* Once its transports are freed. Harmless on NULL. */
void xdp_engine_close(XdpEngine *engine);
