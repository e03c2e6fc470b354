/*
 * When a client's bytes go to the kernel. A request's time runs from its send, so none may wait in
 * our ring unnoticed while the thread does other work, such as running a script. Either it goes at
 * once, or it is gathered with others and the caller is told when it left.
 *
 * The three calls are `gather`, `send` and `flush` of net/transport.h.
 */
#pragma once

#include "net/send_pace.h"
#include "xdp/rings.h"

/* Set the first two, and zero the rest. */
typedef struct {
    TcpStack *stack;
    ThreadRings *rings;

    bool is_gathering;
    unsigned count;   /* of the sends that were gathered */
    int64_t first_ns; /* when the first one was made */
    int sockets[RINGS_BATCH];
    TransportDeparture departures[RINGS_BATCH];
    SendPace pace;
} Outbox;

unsigned outbox_gather(Outbox *outbox);

/* `now_ns` is a recent reading of the clock. */
ssize_t outbox_send(Outbox *outbox, int socket, const struct iovec *parts, size_t count,
                    int64_t now_ns);

TransportDepartures outbox_flush(Outbox *outbox);
