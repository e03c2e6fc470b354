#include "tcp/sender.h"

#include <errno.h>

#include "tcp/lifetime.h"
#include "tcp/recovery.h"

enum { QUEUE_LEAST_BYTES = 64 * 1024 };

/* Two congestion windows keep the wire busy, and more would only take memory. */
static uint32_t queue_limit(const TcpStack *stack, const TcpConnection *connection)
{
    return min_u32(stack->config.window_bytes,
                   max_u32(QUEUE_LEAST_BYTES, 2 * connection->congestion_bytes));
}

/* Takes the segment's window unless an earlier one was newer. Returns whether it changed. */
static bool take_window(TcpConnection *connection, const TcpSegment *segment)
{
    uint32_t window_bytes = (uint32_t)segment->window << connection->peer_scale;
    uint32_t old_bytes = connection->peer_window_bytes;
    bool is_newer = segment->acknowledgement != connection->unacknowledged ||
                    sequence_before(connection->peer_window_news, segment->sequence) ||
                    (connection->peer_window_news == segment->sequence &&
                     (window_bytes > old_bytes || !window_bytes));
    if (!is_newer)
        return false;
    connection->peer_window_bytes = window_bytes;
    connection->peer_window_news = segment->sequence;
    if (!old_bytes && window_bytes)
        connection->backoff = 0; /* it grew with the probes, and says nothing about the network */
    return window_bytes != old_bytes;
}

static void free_acknowledged(TcpStack *stack, TcpConnection *connection, uint32_t count)
{
    TcpSender *sender = &connection->traffic->sender;
    connection->unacknowledged += count;
    if (count > sender->queued_bytes) {
        count--;
        connection->fin_acknowledged = true;
        stack->counters.closing -= connection->holder == HOLDER_STACK;
    }
    sender->queued_bytes -= count;
    if (!sender->queued_bytes)
        tcp_ring_shrink(&stack->rings, &sender->ring);
    if (sender->wants_room && sender->queued_bytes <= queue_limit(stack, connection) / 3 * 2) {
        sender->wants_room = false;
        tcp_notify(stack, connection, false);
    }
}

void tcp_sender_take(TcpStack *stack, TcpConnection *connection, const TcpSegment *segment)
{
    TcpSender *sender = &connection->traffic->sender;
    if (sequence_before(segment->acknowledgement, connection->unacknowledged))
        return;
    uint32_t count = segment->acknowledgement - connection->unacknowledged;
    bool window_changed = take_window(connection, segment);
    stack->counters.pressing += sender->queued_bytes > tcp_flight(connection) || sender->wants_room;

    /* A peer may keep its window closed for as long as it answers, unless nobody is waiting. */
    if (count || (!connection->peer_window_bytes && connection->holder != HOLDER_STACK))
        sender->timeouts = 0;
    if (tcp_flight(connection)) {
        bool is_duplicate = !count && !window_changed && !tcp_segment_length(segment);
        if (count)
            free_acknowledged(stack, connection, count);
        tcp_recovery_take(stack, connection, segment, count, is_duplicate);
    }
    if (sender->queued_bytes || (connection->fin_queued && !connection->fin_acknowledged))
        tcp_want_output(stack, connection->traffic);
}

bool tcp_sender_fit_path(const TcpStack *stack, TcpConnection *connection)
{
    if (!stack->path_mtu_bytes)
        return false;
    const TcpFlow *flow = &connection->flow;
    uint32_t mss_bytes =
        max_u32(stack->path_mtu_bytes, tcp_least_mtu_bytes(flow)) - tcp_header_bytes(flow);
    if (connection->mss_bytes <= mss_bytes)
        return false;
    connection->mss_bytes = (uint16_t)mss_bytes;
    return true;
}

/* ---- The caller's side ---- */

static int why_not_sendable(const TcpConnection *connection)
{
    if (connection->error)
        return connection->error;
    if (connection->fin_queued)
        return EPIPE;
    return connection->state == STATE_OPEN ? 0 : EAGAIN;
}

/* Returns how many of `wanted_bytes` the queue can take now. */
static uint32_t make_room(TcpStack *stack, TcpConnection *connection, size_t wanted_bytes)
{
    TcpSender *sender = &connection->traffic->sender;
    uint32_t limit_bytes = max_u32(queue_limit(stack, connection), sender->queued_bytes);
    uint32_t total_bytes = (uint32_t)min_u64(sender->queued_bytes + wanted_bytes, limit_bytes);
    if (total_bytes > sender->ring.capacity) {
        uint32_t start = connection->unacknowledged;
        tcp_ring_grow(&stack->rings, &sender->ring, total_bytes,
                      (TcpRange){start, start + sender->queued_bytes});
    }
    return min_u32(total_bytes, sender->ring.capacity) - sender->queued_bytes;
}

ssize_t tcp_send(TcpStack *stack, int socket, const struct iovec *parts, size_t count)
{
    TcpConnection *connection = tcp_held(stack, socket);
    int error = why_not_sendable(connection);
    if (error) {
        errno = error;
        return -1;
    }
    size_t wanted_bytes = 0;
    for (size_t i = 0; i < count; i++)
        wanted_bytes += parts[i].iov_len;
    if (!wanted_bytes)
        return 0;

    TcpSender *sender = &tcp_wake(stack, connection)->sender;
    if (!tcp_flight(connection))
        tcp_sender_fit_path(stack, connection);
    uint32_t taken_bytes = make_room(stack, connection, wanted_bytes);
    sender->wants_room = taken_bytes < wanted_bytes;
    if (!taken_bytes) {
        errno = EAGAIN;
        return -1;
    }
    for (uint32_t left_bytes = taken_bytes; left_bytes; parts++) {
        uint32_t part_bytes = (uint32_t)min_u64(parts->iov_len, left_bytes);
        if (part_bytes)
            tcp_ring_write(&sender->ring, connection->unacknowledged + sender->queued_bytes,
                           parts->iov_base, part_bytes);
        sender->queued_bytes += part_bytes;
        left_bytes -= part_bytes;
    }
    tcp_want_output(stack, connection->traffic); /* the flush settles it */
    return taken_bytes;
}

bool tcp_is_acknowledged(const TcpStack *stack, int socket)
{
    const TcpConnection *connection = tcp_held(stack, socket);
    return !connection->dropped_bytes &&
           !(connection->traffic && connection->traffic->sender.queued_bytes);
}
