/*
 * The XDP program. It sees every packet that reaches the interface, and leaves to the kernel all
 * but the TCP segments of the flows that were added to it, and reports that one was too big. Those
 * it hands to the socket of their thread on the queue that they came by, with the time of their
 * arrival put in front of the frame.
 */
#pragma once

#include "net/address.h"
#include "xdp/ports.h"

/* The time in front of a frame: an int64_t of nanoseconds on the monotonic clock. */
enum { FILTER_STAMP_BYTES = 8 };

typedef struct {
    uint32_t threads, queue_count;

    /* A listener's threads share connections by a hash. A client's have `ports` of their own. */
    bool listens;
    PortShares ports;

    int64_t clock_offset_ns; /* our monotonic clock less the kernel's, in a time namespace */
} FilterSpec;

typedef struct {
    FilterSpec spec;
    int flows, sockets, program, link; /* descriptors, or -1 */

    /*
     * The driver has no XDP, as a bridge's has not, so the kernel runs the program later. By then a
     * packet may hold 64 KB, since a sender on this machine leaves it to the card to divide them.
     */
    bool is_generic;
} Filter;

/* All that give a bool set errno when they fail. Close the filter even if this does. */
bool filter_attach(Filter *filter, const FilterSpec *spec, unsigned interface);
void filter_close(Filter *filter);

bool filter_add_socket(const Filter *filter, uint32_t queue, uint32_t thread, int socket);

/* Takes what comes from that address and port to this address, on our ports. Safe in any thread. */
bool filter_add_server(const Filter *filter, const Address *server, const Address *local);

/* Takes what comes to this address and port, or to this port if the address is 0.0.0.0 or ::. */
bool filter_add_listener(const Filter *filter, const Address *local);
