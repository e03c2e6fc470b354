/*
 * One connection: its socket, its handshakes and its end. Only connection.c changes its state:
 *
 *     CLOSED -> CONNECTING -> TUNNELLING -> HANDSHAKING -> GREETING -> UP -> CLOSING
 *
 * and from any of them back to CLOSED. It never decides to connect: each call says what became of
 * the connection, and the pool acts on that. carried.h has what becomes of its requests.
 */
#pragma once

#include "base/deadlines.h"
#include "load/streams.h"
#include "load/timing.h"
#include "load/wait_split.h"

/* A server that closes an unused connection sooner is turning it away, not timing it out. */
#define CONNECTION_IDLE_NS (50 * NS_PER_MS)

typedef enum {
    CONNECTION_CLOSED,
    CONNECTION_CONNECTING,
    CONNECTION_TUNNELLING,  /* only through a proxy */
    CONNECTION_HANDSHAKING, /* TLS */
    CONNECTION_GREETING,    /* the protocol's own handshake */
    CONNECTION_UP,
    CONNECTION_CLOSING, /* the server took a request and closed; a reset may still follow */
} ConnectionState;

typedef struct Connection {
    Client client;
    ListNode parked;  /* exchanges that it will send as soon as it can */
    Deadline timer;   /* ends an attempt or CLOSING; while it is up, the protocol's */
    int64_t since_ns; /* when the attempt began, it came up, or CLOSING began */
    Turn turn;
    uint64_t sent;       /* requests since it came up */
    uint32_t dial_round; /* the round of the loop in which its socket was made */
    uint16_t in_flight, parked_count;
    uint16_t receipts;        /* counts the times that the protocol was given bytes; it wraps */
    uint8_t dial_errno;       /* why its socket could not be made, or 0 */
    uint8_t state;            /* a ConnectionState */
    uint8_t route;            /* the caller's name for the address that it goes to */
    bool answered : 1;        /* it has had a response since it came up */
    bool stood_idle : 1;      /* before its first request, for long enough to be timed out */
    bool is_measured : 1;     /* its latest request is not the warm-up's */
    bool lost_stamps : 1;     /* its socket's stamps cannot be believed */
    bool awaits_datagram : 1; /* the protocol's handshake has begun, and nothing has come yet */
} Connection;

/* What became of a connection during one call. It may have come up and closed again. */
typedef struct {
    bool connected; /* the transport's own handshake is done */
    bool came_up;
    bool closed;           /* after it had come up */
    bool was_used;         /* of one that closed */
    bool must_knock_again; /* the listener's queue was full: open it again, as the same attempt */
    bool reached_none;     /* of a failure: nobody answered at that address */
    Cause failure;         /* the attempt failed; its requests are still parked */
    uint32_t capacity;     /* of one that came up */
    int64_t connected_ns, came_up_ns; /* how long after the attempt began */
    int64_t took_ns; /* how long a failed attempt took, or how long one that closed was up */
} ConnectionNews;

/* What one thread's connections to one origin share. */
typedef struct {
    ClientContext context;
    const Protocol *protocol;
    TlsContext *tls;
    Timing *timing;
    Flights *flights;
    Streams *streams; /* the owner sets it, or leaves it NULL to see no stream */
    Feed *feed;
    uint64_t requests_per_connection; /* UINT64_MAX for no limit */
    int64_t expire_from_ns;           /* no request times out before this */
    bool shows_bytes;                 /* the feed may want them as they came, for --debug */
    bool is_paced;
    Deadlines timers;

    /* Of the window's requests. The owner may take these and zero them. */
    uint64_t sent_bytes;
    uint64_t late_reads; /* responses whose time may include our delay in reading them */
    int64_t unread_ns;   /* how long responses waited to be read, in all */

    /* Only for connection.c and carried.c. */
    ConnectionNews news;
    int64_t stamp_ns;     /* of the read in hand, if it can be believed */
    bool stamp_is_shared; /* it may be that of bytes which came after a response */
    uint16_t responses;   /* it wraps */
} Wire;

void wire_init(Wire *wire, const Plan *plan, uint32_t depth, Timing *timing, Flights *flights,
               Feed *feed);
void wire_free(Wire *wire);

void connection_init(Connection *connection);

/* How many more requests it can be given now. A closed one would connect for them. */
uint32_t connection_room(const Wire *wire, const Connection *connection);

typedef struct {
    Address to;
    const Address *source; /* or NULL */
    uint8_t route;
    bool goes_on;        /* with an attempt that must knock again */
    int64_t patience_ns; /* for the transport's handshake */
} Dial;

/* Begins an attempt. Even one that fails at once is reported later, by connection_wake. */
void connection_open(Wire *wire, Connection *connection, const Dial *dial);

/* Sends what is parked, if it is up. */
ConnectionNews connection_send(Wire *wire, Connection *connection);

/* The transport has an event for it; its timer is due; one of its flights is out of time, or has a
 * stream that is to be ended. */
ConnectionNews connection_handle(Wire *wire, Connection *connection, TransportEvent event);
ConnectionNews connection_wake(Wire *wire, Connection *connection);
ConnectionNews connection_expire(Wire *wire, Connection *connection, Flight *flight);

/* Closes it for good, and fails what it still has as interrupted. */
void connection_abandon(Wire *wire, Connection *connection);
