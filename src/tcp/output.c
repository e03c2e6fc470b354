#include "tcp/output.h"

#include "tcp/lifetime.h"
#include "tcp/receiver.h"
#include "tcp/recovery.h"

/* The payload comes from `ring`. Returns false if the wire has no room. */
static inline bool transmit(TcpStack *stack, const TcpSegment *segment, const TcpRing *ring)
{
    const TcpWire *wire = &stack->config.wire;
    uint8_t *frame = wire->reserve(wire->context);
    if (!frame)
        return false;
    if (ring && segment->payload_bytes)
        tcp_ring_read(ring, segment->sequence, frame + tcp_payload_offset(segment),
                      segment->payload_bytes);
    wire->commit(wire->context, tcp_segment_write(segment, stack->config.mac, frame));
    stack->counters.frames_out++;
    stack->counters.resets_out += !!(segment->flags & FLAG_RST);
    return true;
}

static TcpSegment segment_of(const TcpConnection *connection, uint32_t sequence, uint8_t flags)
{
    return (TcpSegment){.flow = connection->flow,
                        .neighbour = connection->neighbour,
                        .sequence = sequence,
                        .acknowledgement = connection->receive_next,
                        .flags = flags};
}

static bool send_reset(TcpStack *stack, const TcpConnection *connection)
{
    TcpSegment reset = segment_of(connection, connection->send_next, FLAG_RST | FLAG_ACK);
    return transmit(stack, &reset, NULL);
}

/* The reset takes its numbers from the segment, so that its sender will believe it. */
bool tcp_output_refusal(TcpStack *stack, const TcpSegment *segment)
{
    TcpSegment reset = {.flow = segment->flow, .neighbour = segment->neighbour, .flags = FLAG_RST};
    if (segment->flags & FLAG_ACK) {
        reset.sequence = segment->acknowledgement;
    } else {
        reset.flags |= FLAG_ACK;
        reset.acknowledgement = segment->sequence + tcp_segment_length(segment);
    }
    return !(segment->flags & FLAG_RST) && transmit(stack, &reset, NULL);
}

/* A SYN offers every option, and a SYN-ACK only those that the peer offered. */
static bool send_syn(TcpStack *stack, TcpConnection *connection)
{
    bool is_answer = connection->state == STATE_SYN_RECEIVED;
    TcpSegment syn = segment_of(connection, connection->unacknowledged,
                                is_answer ? FLAG_SYN | FLAG_ACK : FLAG_SYN);
    syn.window = (uint16_t)min_u32(stack->config.window_bytes, UINT16_MAX);
    syn.mss_bytes = (uint16_t)(stack->config.mtu_bytes - tcp_header_bytes(&connection->flow));
    syn.permits_sack = !is_answer || connection->uses_sack;
    syn.has_scale = !is_answer || connection->scales_windows;
    syn.scale = stack->scale;
    if (!transmit(stack, &syn, NULL))
        return false;

    /* An answer to a repeated SYN must not put off the timer that ends a half-open connection. */
    TcpTraffic *traffic = connection->traffic;
    int64_t timeout_ns = traffic->timeout_ns;
    tcp_recovery_note_sent(stack, connection, (TcpRange){syn.sequence, syn.sequence + 1});
    traffic->timeout_ns = min_ns(traffic->timeout_ns, timeout_ns);
    traffic->receiver.must_acknowledge = false;
    return true;
}

/*
 * Sends as much of `range` as fits one segment, with our acknowledgement. The range is of queued
 * bytes and the FIN that follows them. If it is empty, the acknowledgement goes alone.
 */
static bool send_range(TcpStack *stack, TcpConnection *connection, TcpRange range)
{
    const TcpSender *sender = &connection->traffic->sender;
    TcpRange sacks[TCP_SACK_BLOCKS_MAX];
    TcpSegment segment = segment_of(connection, range.start, FLAG_ACK);
    tcp_receiver_describe(stack, connection, &segment, sacks);
    if (range.start != range.end) {
        uint32_t queue_end = connection->unacknowledged + sender->queued_bytes;
        segment.payload_bytes = min_u32(sequence_min(range.end, queue_end) - range.start,
                                        connection->mss_bytes - tcp_option_bytes(&segment));
        if (range.start + segment.payload_bytes == queue_end)
            segment.flags |= (uint8_t)((segment.payload_bytes ? FLAG_PSH : 0) |
                                       (range.end != queue_end ? FLAG_FIN : 0));
    }
    if (!transmit(stack, &segment, &sender->ring))
        return false;
    tcp_receiver_note_sent(stack, connection, &segment);
    if (segment.flags & FLAG_FIN && !connection->fin_received)
        connection->closed_first = true;
    if (range.start != range.end)
        tcp_recovery_note_sent(stack, connection,
                               (TcpRange){range.start, range.start + tcp_segment_length(&segment)});
    return true;
}

bool tcp_output_acknowledgement(TcpStack *stack, TcpConnection *connection)
{
    return send_range(stack, connection, (TcpRange){connection->send_next, connection->send_next});
}

/* What has never been sent and may go now. There is no Nagle delay: a short last segment goes. */
static TcpRange next_new(const TcpConnection *connection)
{
    uint32_t queued_bytes = connection->traffic->sender.queued_bytes;
    uint32_t flight_bytes = tcp_flight(connection), window_bytes = connection->peer_window_bytes;
    uint32_t end = queued_bytes + (connection->fin_queued && !connection->fin_acknowledged);
    if (window_bytes < queued_bytes) {
        /* A sliver of window is left unused while an acknowledgement may yet widen it. */
        bool is_sliver = flight_bytes && window_bytes < flight_bytes + connection->mss_bytes;
        end = is_sliver ? 0 : window_bytes;
    }
    if (end <= flight_bytes || !tcp_recovery_allows(connection))
        return (TcpRange){0};
    return (TcpRange){connection->send_next, connection->unacknowledged + end};
}

static TcpRange next_range(const TcpConnection *connection)
{
    TcpRange lost =
        connection->traffic->sender.recovery ? tcp_recovery_next_lost(connection) : (TcpRange){0};
    return lost.start != lost.end ? lost : next_new(connection);
}

/* Sends all that the connection may. Returns false if the wire ran out of room first. */
static bool send_all(TcpStack *stack, TcpConnection *connection)
{
    TcpTraffic *traffic = connection->traffic;
    if (connection->state == STATE_CLOSED)
        return send_reset(stack, connection); /* only tcp_reset queues a closed connection */
    if (connection->state == STATE_SYN_SENT || connection->state == STATE_SYN_RECEIVED)
        return send_syn(stack, connection);
    for (TcpRange range; range = next_range(connection), range.start != range.end;) {
        if (!send_range(stack, connection, range))
            return false;
    }
    if (traffic->sender.must_probe) {
        /* As in Linux, the probe has an old number, which makes the peer answer with its window. */
        uint32_t old = connection->unacknowledged - 1;
        if (!tcp_flight(connection) && !send_range(stack, connection, (TcpRange){old, old}))
            return false;
        traffic->sender.must_probe = false;
    }
    if (traffic->sender.queued_bytes && traffic->timeout_ns == NEVER_NS)
        traffic->timeout_ns = stack->now_ns + tcp_recovery_timeout_ns(connection);
    return !traffic->receiver.must_acknowledge || tcp_output_acknowledgement(stack, connection);
}

/* Takes a connection off the queue for output, or moves it to the back if the wire is full. */
static bool serve(TcpStack *stack, TcpTraffic *traffic)
{
    bool has_room = send_all(stack, traffic->connection);
    list_remove(&traffic->output);
    if (!has_room)
        tcp_want_output(stack, traffic);
    tcp_settle(stack, traffic->connection);
    return has_room;
}

void tcp_push(TcpStack *stack, int socket, int64_t now_ns)
{
    TcpTraffic *traffic = tcp_held(stack, socket)->traffic;
    stack->now_ns = max_ns(stack->now_ns, now_ns);
    if (traffic && !list_is_empty(&traffic->output))
        serve(stack, traffic);
}

bool tcp_fits_one_segment(const TcpStack *stack, int socket, size_t count)
{
    const TcpConnection *connection = tcp_held(stack, socket);
    const TcpTraffic *traffic = connection->traffic;
    return count <= connection->mss_bytes &&
           (!traffic || (traffic->sender.queued_bytes == tcp_flight(connection) &&
                         !traffic->sender.recovery && !traffic->ahead.count));
}

bool tcp_flush(TcpStack *stack)
{
    tcp_resume_closing(stack);
    bool has_room = true;
    while (has_room && !list_is_empty(&stack->output))
        has_room = serve(stack, CONTAINER_OF(stack->output.next, TcpTraffic, output));
    stack->counters.buffer_bytes = stack->rings.lent_bytes;
    return has_room;
}
