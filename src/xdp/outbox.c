#include "xdp/outbox.h"

#include "net/clock.h"

/* Sends what has been gathered. Returns the time after that. */
static int64_t stop_gathering(Outbox *outbox)
{
    int64_t start_ns = clock_now_ns(), end_ns = start_ns;
    if (outbox->is_gathering && outbox->count) {
        rings_send(outbox->rings);
        end_ns = clock_now_ns();
        send_pace_spread(&outbox->pace, outbox->departures, outbox->count, start_ns, end_ns);
    }
    outbox->is_gathering = false;
    return end_ns;
}

/* Two departures on one socket could not be told apart. */
static bool has_gathered(const Outbox *outbox, int socket)
{
    if (tcp_is_acknowledged(outbox->stack, socket))
        return false;
    for (unsigned i = 0; i < outbox->count; i++)
        if (outbox->sockets[i] == socket)
            return true;
    return false;
}

/* Each must be one frame, with nothing older queued before it, so that they cost about the same. */
static bool may_gather(const Outbox *outbox, int socket, const struct iovec *parts, size_t count,
                       int64_t now_ns)
{
    return count == 1 && tcp_fits_one_segment(outbox->stack, socket, parts->iov_len) &&
           outbox->count < RINGS_BATCH && !has_gathered(outbox, socket) &&
           (!outbox->count || now_ns - outbox->first_ns < SEND_BATCH_NS);
}

unsigned outbox_gather(Outbox *outbox)
{
    rings_send(outbox->rings);
    outbox->count = 0;
    outbox->is_gathering = true;
    return RINGS_BATCH;
}

ssize_t outbox_send(Outbox *outbox, int socket, const struct iovec *parts, size_t count,
                    int64_t now_ns)
{
    if (outbox->is_gathering && !may_gather(outbox, socket, parts, count, now_ns))
        now_ns = stop_gathering(outbox);
    ssize_t taken = tcp_send(outbox->stack, socket, parts, count);
    if (taken <= 0)
        return taken;
    rings_allow(outbox->rings);
    tcp_push(outbox->stack, socket, now_ns);
    if (!outbox->is_gathering) {
        rings_send(outbox->rings);
        return taken;
    }
    if (!outbox->count)
        outbox->first_ns = now_ns;
    outbox->sockets[outbox->count] = socket;
    outbox->departures[outbox->count++].owner = tcp_owner(outbox->stack, socket);
    return taken;
}

TransportDepartures outbox_flush(Outbox *outbox)
{
    int64_t now_ns = stop_gathering(outbox);
    return (TransportDepartures){outbox->departures, outbox->count, now_ns};
}
