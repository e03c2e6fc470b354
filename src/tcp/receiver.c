#include "tcp/receiver.h"

#include <errno.h>

#include "tcp/lifetime.h"
#include "tcp/output.h"

/* As in Linux. */
#define DELAYED_ACK_NS (40 * NS_PER_MS)

/* ---- The window ---- */

static uint8_t scale_of(const TcpStack *stack, const TcpConnection *connection)
{
    return connection->scales_windows ? stack->scale : 0;
}

/* What is left of the window that the peer knows of. */
static uint32_t promised_bytes(const TcpConnection *connection)
{
    return sequence_max(connection->promised_end, connection->receive_next) -
           connection->receive_next;
}

/* A narrow window opens only by a whole segment, or the peer would fill it with tiny ones. */
static uint32_t window_to_offer(const TcpStack *stack, const TcpConnection *connection)
{
    uint32_t room_bytes = tcp_receiver_room(stack, connection);
    if (room_bytes >= tcp_receiver_capacity(stack, connection) / 2)
        return room_bytes;
    uint32_t known_bytes = min_u32(promised_bytes(connection), room_bytes);
    return room_bytes - known_bytes >= connection->mss_bytes ? room_bytes : known_bytes;
}

/* Whether reading has freed so much that the peer should hear of it without having to ask. */
static bool window_has_opened(const TcpStack *stack, const TcpConnection *connection)
{
    return promised_bytes(connection) < UINT16_MAX / 2 &&
           promised_bytes(connection) < window_to_offer(stack, connection) / 2 &&
           connection->state == STATE_OPEN && !connection->fin_received;
}

/* ---- Acknowledging ---- */

void tcp_receiver_acknowledge(TcpStack *stack, TcpConnection *connection)
{
    connection->traffic->receiver.must_acknowledge = true;
    tcp_want_output(stack, connection->traffic);
}

/* The block with the newest segment goes first, and those before it follow (RFC 2018, 4). */
static uint8_t list_sacks(const TcpTraffic *traffic, TcpRange *sacks)
{
    const TcpRanges *ahead = &traffic->ahead;
    uint32_t newest = ahead->count - 1, count = min_u32(ahead->count, TCP_SACK_BLOCKS_MAX);
    while (newest && sequence_before(traffic->receiver.newest_ahead, ahead->items[newest].start))
        newest--;
    for (uint32_t i = 0; i < count; i++)
        sacks[i] = ahead->items[(newest + ahead->count - i) % ahead->count];
    return (uint8_t)count;
}

void tcp_receiver_describe(const TcpStack *stack, const TcpConnection *connection,
                           TcpSegment *segment, TcpRange sacks[static TCP_SACK_BLOCKS_MAX])
{
    segment->acknowledgement = connection->receive_next;
    segment->window = (uint16_t)(window_to_offer(stack, connection) >> scale_of(stack, connection));
    segment->sacks = sacks;
    if (connection->traffic->ahead.count && connection->uses_sack)
        segment->sack_count = list_sacks(connection->traffic, sacks);
}

void tcp_receiver_note_sent(const TcpStack *stack, TcpConnection *connection,
                            const TcpSegment *segment)
{
    connection->promised_end =
        connection->receive_next + ((uint32_t)segment->window << scale_of(stack, connection));
    TcpTraffic *traffic = connection->traffic;
    traffic->receiver.must_acknowledge = traffic->receiver.is_delaying = false;
    if (segment->payload_bytes && !tcp_flight(connection)) {
        connection->is_conversing = traffic->answer_by_ns != NEVER_NS;
        traffic->answer_by_ns = NEVER_NS;
    }
}

/* ---- Reassembly ---- */

/* Stores as much of `range` as memory allows, and returns the end of that. */
static inline uint32_t store(TcpStack *stack, TcpTraffic *traffic, TcpRange range,
                             const uint8_t *bytes)
{
    TcpReceiver *receiver = &traffic->receiver;
    const TcpRanges *ahead = &traffic->ahead;
    if (range.end - receiver->read_next > receiver->ring.capacity) {
        TcpRange in_use = {receiver->read_next, ahead->count ? ahead->items[ahead->count - 1].end
                                                             : traffic->connection->receive_next};
        tcp_ring_grow(&stack->rings, &receiver->ring, range.end - receiver->read_next, in_use);
        if (range.end - receiver->read_next > receiver->ring.capacity) {
            stack->counters.over_limit++;
            range.end = receiver->read_next + receiver->ring.capacity;
            if (!sequence_before(range.start, range.end))
                return range.start;
        }
    }
    tcp_ring_write(&receiver->ring, range.start, bytes, range.end - range.start);
    return range.end;
}

static void shrink_if_empty(TcpStack *stack, TcpTraffic *traffic)
{
    if (!traffic->receiver.unread_bytes && !traffic->ahead.count)
        tcp_ring_shrink(&stack->rings, &traffic->receiver.ring);
}

static void take_ahead(TcpStack *stack, TcpTraffic *traffic, TcpRange range, const uint8_t *bytes)
{
    stack->counters.out_of_order++;
    range.end = store(stack, traffic, range, bytes);
    if (range.start != range.end && tcp_ranges_add(&traffic->ahead, range))
        traffic->receiver.newest_ahead = range.start;
    shrink_if_empty(stack, traffic);
}

static void take_in_order(TcpStack *stack, TcpConnection *connection, TcpRange range,
                          const uint8_t *bytes, int64_t stamp_ns)
{
    TcpTraffic *traffic = connection->traffic;
    TcpRanges *ahead = &traffic->ahead;
    uint32_t end = store(stack, traffic, range, bytes);
    if (end == range.start)
        return;
    while (ahead->count && !sequence_before(end, ahead->items[0].start)) {
        end = sequence_max(end, ahead->items[0].end);
        tcp_ranges_trim(ahead, end);
    }
    traffic->receiver.unread_bytes += end - range.start;
    traffic->receiver.stamp_ns = stamp_ns;
    connection->receive_next = end;
    tcp_notify(stack, connection, true);
}

static void take_fin(TcpStack *stack, TcpConnection *connection)
{
    connection->fin_received = true;
    connection->receive_next++;
    connection->traffic->ahead.count = 0;
    shrink_if_empty(stack, connection->traffic);
    tcp_notify(stack, connection, true);
}

/*
 * Only a lone, short segment that ends a write has its acknowledgement delayed, in the hope that it
 * can ride on our next request or response. After any other the peer may be waiting to send more.
 *
 * So may a server that writes a head and then a body with Nagle's algorithm on. As in Linux, we
 * therefore delay only where the hope has just come true: our latest message went within the delay
 * of the peer's before it. A new or seldom used connection acknowledges at once.
 */
static bool may_delay(const TcpConnection *connection, const TcpSegment *segment)
{
    return connection->is_conversing && (segment->flags & FLAG_PSH) &&
           segment->payload_bytes < connection->mss_bytes &&
           !connection->traffic->receiver.is_delaying && !connection->fin_received &&
           promised_bytes(connection) >= connection->mss_bytes;
}

void tcp_receiver_take(TcpStack *stack, TcpConnection *connection, const TcpSegment *segment,
                       int64_t stamp_ns)
{
    TcpTraffic *traffic = connection->traffic;
    if (connection->fin_received) {
        tcp_receiver_acknowledge(stack, connection);
        return;
    }
    uint32_t next = connection->receive_next, end = segment->sequence + segment->payload_bytes;
    TcpRange range = {sequence_max(segment->sequence, next),
                      sequence_min(end, next + tcp_receiver_room(stack, connection))};
    bool is_ahead = range.start != next, had_gap = traffic->ahead.count;
    if (sequence_before(range.start, range.end)) {
        const uint8_t *bytes = segment->payload + (range.start - segment->sequence);
        if (connection->holder == HOLDER_STACK) {
            tcp_reset(stack, connection); /* nobody will read them */
            return;
        }
        if (is_ahead)
            take_ahead(stack, traffic, range, bytes);
        else
            take_in_order(stack, connection, range, bytes, stamp_ns);
    }
    if (segment->flags & FLAG_FIN) {
        traffic->receiver.has_seen_fin = true;
        traffic->receiver.fin_sequence = end;
    }
    if (traffic->receiver.has_seen_fin &&
        traffic->receiver.fin_sequence == connection->receive_next)
        take_fin(stack, connection);

    bool is_plain = segment->sequence == next && connection->receive_next == end && !had_gap;
    traffic->answer_by_ns = connection->fin_received ? NEVER_NS : stack->now_ns + DELAYED_ACK_NS;
    if (is_plain && may_delay(connection, segment)) {
        traffic->receiver.is_delaying = true;
        stack->counters.patient++;
        return;
    }
    stack->counters.pressing++;
    if (!is_ahead || !tcp_output_acknowledgement(stack, connection))
        tcp_receiver_acknowledge(stack, connection);
}

/* ---- The caller's side ---- */

ssize_t tcp_receive(TcpStack *stack, int socket, char *into, size_t room_bytes, int64_t *stamp_ns)
{
    TcpConnection *connection = tcp_held(stack, socket);
    TcpTraffic *traffic = connection->traffic;
    *stamp_ns = TRANSPORT_NO_STAMP;
    if (!traffic || !traffic->receiver.unread_bytes) {
        if (connection->fin_received)
            return 0;
        errno = connection->error ? connection->error : EAGAIN;
        return -1;
    }
    TcpReceiver *receiver = &traffic->receiver;
    uint32_t count = (uint32_t)min_u64(room_bytes, receiver->unread_bytes);
    tcp_ring_read(&receiver->ring, receiver->read_next, into, count);
    receiver->read_next += count;
    receiver->unread_bytes -= count;
    *stamp_ns = receiver->stamp_ns;
    shrink_if_empty(stack, traffic);
    if (window_has_opened(stack, connection))
        tcp_receiver_acknowledge(stack, connection);
    tcp_settle(stack, connection);
    return count;
}
