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
#include "net/poller.h"
#include "serve/outlet.h"

typedef struct Peer Peer;

typedef struct {
    int64_t stall_ns; /* for a handshake or a head, or without progress in a body */
    int64_t idle_ns;  /* between requests */
} PeerTimeouts;

typedef struct {
    Poller poller;
    Outlet *outlet;
    PeerTimeouts timeouts;
    Deadlines timers;
    ListNode all;
    atomic_size_t count; /* raised by whoever assigns a socket, before peers_adopt */
    int64_t now_ns;      /* when the latest wait ended */
} Peers;

bool peers_open(Peers *peers, PeerTimeouts timeouts, Error *error);

/* Closes every connection too. */
void peers_close(Peers *peers);

/* Takes over an accepted socket. `tls` may be NULL. */
void peers_adopt(Peers *peers, int fd, TlsContext *tls);

/* Gives a connection its turn. `event.owner` is one that peers_adopt watched. */
void peers_handle(Peers *peers, PollerEvent event);

/* Ends the delays and the connections whose time has come. */
void peers_expire(Peers *peers);
