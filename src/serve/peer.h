/*
 * One thread's connections: when each reads, writes, waits and closes.
 *
 * A connection's turn is one read and one write. It reads nothing while its output is blocked, so
 * it never holds more than one read's worth of requests or of echo.
 */
#pragma once

#include <stdatomic.h>

#include "base/deadlines.h"
#include "base/list.h"
#include "serve/outlet.h"

typedef struct Peer Peer;

typedef struct {
    int64_t stall_ns; /* for a handshake or a head, or without progress in a body */
    int64_t idle_ns;  /* between requests */
} PeerTimeouts;

typedef struct {
    Transport *transport;
    Outlet *outlet;
    PeerTimeouts timeouts;
    Deadlines timers;
    ListNode resting;    /* they wait for an event or a timer */
    ListNode busy;       /* they have more to do, and no event will say so */
    atomic_size_t count; /* raised by whoever assigns a socket, before peers_adopt */
    int64_t now_ns;      /* when the latest wait ended */
    char *dropped;       /* room for input that nobody reads */
} Peers;

/* The transport must outlive them. */
void peers_open(Peers *peers, Transport *transport, PeerTimeouts timeouts);

/* Closes every connection too. */
void peers_close(Peers *peers);

/* Takes over an accepted socket. `tls` may be NULL. */
void peers_adopt(Peers *peers, int fd, TlsContext *tls);

/* Gives a connection its turn. `event.owner` is one that peers_adopt made. */
void peers_handle(Peers *peers, TransportEvent event);

/* Gives each busy connection another turn. */
void peers_resume(Peers *peers);

/* When peers_resume or peers_expire next has work, or INT64_MAX. */
static inline int64_t peers_next_ns(const Peers *peers)
{
    return list_is_empty(&peers->busy) ? deadlines_next_ns(&peers->timers) : peers->now_ns;
}

/* Ends the delays and the connections whose time has come. */
void peers_expire(Peers *peers);
