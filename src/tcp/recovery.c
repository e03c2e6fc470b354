/*
 * The congestion window is Reno's (RFC 5681). Recovery follows RFC 6675 with a peer that sends SACK
 * blocks, and NewReno (RFC 6582) with one that does not. During a recovery the flight looks so:
 *
 *     unacknowledged       resend_next          lost_end                 send_next
 *           |  sent again      |  taken for lost    |  presumably on its way  |
 *
 * Any stretch may also be `sacked`, and is then neither lost nor on its way. A segment may go when
 * what is on its way is less than the congestion window. A recovery begins, and halves that window,
 * on any of these signs:
 *
 *   - Three segments have overtaken the first unacknowledged one.
 *   - Fewer have, and a quarter of a round trip has passed, which mere reordering seldom takes.
 *   - A segment has overtaken our latest retransmission, which is therefore lost too.
 *   - Several segments have had no answer for two round trips, on a connection that has lost some
 *     before. Without that history, a peer that is briefly busy is the likelier cause.
 */
#include "tcp/recovery.h"

enum { FIRST_WINDOW_SEGMENTS = 10, DUPLICATES_FOR_LOSS = 3 };

/* What fits the 1,280 bytes that every IPv6 path, and nearly every IPv4 path, can carry. */
enum { SAFE_MSS_BYTES = 1220 };

#define TIMEOUT_FIRST_NS NS_PER_S
#define TIMEOUT_LEAST_NS (200 * NS_PER_MS)
#define TIMEOUT_MOST_NS (60 * NS_PER_S)
#define SILENCE_LEAST_NS (10 * NS_PER_MS)

/* ---- The round trip (RFC 6298) ---- */

static void measure(const TcpStack *stack, TcpConnection *connection)
{
    TcpSender *sender = &connection->traffic->sender;
    int64_t sample_ns = min_ns(stack->now_ns - sender->timed_ns, TIMEOUT_MOST_NS);
    uint32_t sample_us = (uint32_t)(sample_ns / NS_PER_US) + 1, mean_us = connection->round_trip_us;
    uint32_t error_us = max_u32(sample_us, mean_us) - min_u32(sample_us, mean_us);
    connection->deviation_us =
        mean_us ? (3 * connection->deviation_us + error_us) / 4 : sample_us / 2;
    connection->round_trip_us = mean_us ? (7 * mean_us + sample_us) / 8 : sample_us;
    sender->is_timing = false;
    connection->backoff = 0;
}

/* As in Linux, the least value applies to the margin, which must outlast a delayed ACK. */
int64_t tcp_recovery_timeout_ns(const TcpConnection *connection)
{
    int64_t margin_ns = max_ns(4 * NS_PER_US * connection->deviation_us, TIMEOUT_LEAST_NS);
    int64_t timeout_ns = connection->round_trip_us
                             ? NS_PER_US * connection->round_trip_us + margin_ns
                             : TIMEOUT_FIRST_NS;
    return min_ns(timeout_ns << connection->backoff, TIMEOUT_MOST_NS);
}

/* ---- The congestion window ---- */

/* RFC 6928. */
static uint32_t first_window(const TcpConnection *connection)
{
    uint32_t mss_bytes = connection->mss_bytes;
    return min_u32(FIRST_WINDOW_SEGMENTS * mss_bytes, max_u32(2 * mss_bytes, 14600));
}

void tcp_recovery_begin(TcpStack *stack, TcpConnection *connection)
{
    TcpSender *sender = &connection->traffic->sender;
    if (sender->is_timing)
        measure(stack, connection);
    connection->congestion_bytes =
        sender->timeouts > 1 ? connection->mss_bytes : first_window(connection);
    connection->threshold_bytes = UINT32_MAX;
    connection->since_ms = tcp_now_ms(stack);
    connection->traffic->timeout_ns = NEVER_NS;
    *sender = (TcpSender){0};
}

/* A window that we were not using has not been shown to be safe, so it does not grow. */
static void grow(TcpConnection *connection, uint32_t acknowledged_bytes)
{
    uint32_t window_bytes = connection->congestion_bytes;
    if (2 * connection->traffic->sender.flight_bytes <= window_bytes)
        return;
    if (window_bytes < connection->threshold_bytes) {
        window_bytes = min_u32(window_bytes + acknowledged_bytes, connection->threshold_bytes);
    } else {
        uint64_t share = (uint64_t)connection->mss_bytes * acknowledged_bytes / window_bytes;
        window_bytes += max_u32((uint32_t)share, 1);
    }
    connection->congestion_bytes = window_bytes;
}

static uint32_t sacked_bytes(const TcpConnection *connection)
{
    return tcp_ranges_overlap(&connection->traffic->sacked,
                              (TcpRange){connection->unacknowledged, connection->send_next});
}

static uint32_t bytes_on_the_way(const TcpConnection *connection)
{
    const TcpTraffic *traffic = connection->traffic;
    const TcpSender *sender = &traffic->sender;
    uint32_t flight_bytes = tcp_flight(connection);
    if (!flight_bytes)
        return 0;

    /* Without SACK, each duplicate tells of one segment that has arrived. */
    uint64_t gone_bytes = connection->uses_sack
                              ? sacked_bytes(connection)
                              : (uint64_t)sender->duplicates * connection->mss_bytes;
    if (sender->recovery) {
        TcpRange lost = {sender->resend_next, sender->lost_end};
        gone_bytes += lost.end - lost.start - tcp_ranges_overlap(&traffic->sacked, lost);
    }
    return flight_bytes - (uint32_t)min_u64(gone_bytes, flight_bytes);
}

bool tcp_recovery_allows(const TcpConnection *connection)
{
    return bytes_on_the_way(connection) + connection->mss_bytes <= connection->congestion_bytes;
}

/* ---- Loss ---- */

/* Everything before the last sacked stretch is lost. With none, the first segment is. */
static void mark_lost(TcpConnection *connection)
{
    TcpSender *sender = &connection->traffic->sender;
    const TcpRanges *sacked = &connection->traffic->sacked;
    uint32_t first_bytes = min_u32(tcp_flight(connection), connection->mss_bytes);
    uint32_t end = sacked->count ? sacked->items[sacked->count - 1].start
                                 : connection->unacknowledged + first_bytes;
    sender->lost_end = sequence_max(sender->lost_end, end);
    sender->resend_next = sequence_max(sender->resend_next, connection->unacknowledged);
}

static void begin_recovery(TcpConnection *connection, TcpRecovery kind)
{
    TcpSender *sender = &connection->traffic->sender;
    if (!sender->timeouts) {
        uint32_t used_bytes = min_u32(sender->flight_bytes, connection->congestion_bytes);
        connection->threshold_bytes = max_u32(used_bytes / 2, 2u * connection->mss_bytes);
    }
    connection->congestion_bytes =
        min_u32(connection->congestion_bytes, connection->threshold_bytes);
    connection->has_lost = true;
    connection->traffic->suspicion_ns = NEVER_NS;
    if (!sender->recovery)
        sender->lost_end = connection->unacknowledged;
    if (sender->recovery != RECOVERY_TIMEOUT)
        sender->recovery = (uint8_t)kind;
    sender->recovery_end = sender->sent_before_resend = connection->send_next;
    sender->resend_next = connection->unacknowledged;
    sender->is_urgent = true;
    mark_lost(connection);
}

void tcp_recovery_suspect(TcpConnection *connection)
{
    begin_recovery(connection, RECOVERY_FAST);
}

/* The peer may have thrown away what it sacked (RFC 2018, 8), so all of the flight is lost. */
void tcp_recovery_time_out(TcpConnection *connection)
{
    TcpTraffic *traffic = connection->traffic;
    traffic->sacked.count = traffic->sender.duplicates = 0;
    begin_recovery(connection, RECOVERY_TIMEOUT);
    traffic->sender.lost_end = connection->send_next;

    /*
     * A path that drops large packets without a word shows only as timeouts (RFC 2923, 2.1).
     * Smaller segments cost little if that was not the cause.
     */
    if (traffic->sender.timeouts >= 2)
        connection->mss_bytes = (uint16_t)min_u32(connection->mss_bytes, SAFE_MSS_BYTES);
    connection->congestion_bytes = connection->mss_bytes;
}

void tcp_recovery_resend_all(TcpConnection *connection)
{
    TcpSender *sender = &connection->traffic->sender;
    sender->recovery = RECOVERY_TIMEOUT;
    sender->resend_next = connection->unacknowledged;
    sender->lost_end = sender->recovery_end = sender->sent_before_resend = connection->send_next;
    sender->is_urgent = true;
    connection->traffic->suspicion_ns = NEVER_NS;
}

/* Returns whether the blocks tell of anything new. */
static bool take_sacks(TcpConnection *connection, const TcpSegment *segment)
{
    TcpRanges *sacked = &connection->traffic->sacked;
    if (sacked->count)
        tcp_ranges_trim(sacked, connection->unacknowledged);
    if (!segment->sack_count || !connection->uses_sack)
        return false;
    uint32_t before_bytes = sacked_bytes(connection);
    for (size_t i = 0; i < segment->sack_count; i++) {
        uint32_t start = segment->sacks[i].start - connection->unacknowledged;
        uint32_t end = segment->sacks[i].end - connection->unacknowledged;
        if (start && start < end && end <= tcp_flight(connection))
            tcp_ranges_add(sacked, segment->sacks[i]);
    }
    return sacked_bytes(connection) > before_bytes;
}

static bool shows_loss(const TcpConnection *connection)
{
    const TcpSender *sender = &connection->traffic->sender;
    const TcpRanges *sacked = &connection->traffic->sacked;
    if (!sender->recovery)
        return sender->duplicates >= DUPLICATES_FOR_LOSS ||
               sacked_bytes(connection) > (DUPLICATES_FOR_LOSS - 1u) * connection->mss_bytes;
    return sacked->count && sequence_before(connection->unacknowledged, sender->resend_next) &&
           sequence_before(sender->sent_before_resend, sacked->items[sacked->count - 1].end);
}

/* Sets the timer for the two signs of loss that take time to show. */
static void await_suspicion(const TcpStack *stack, TcpConnection *connection)
{
    TcpTraffic *traffic = connection->traffic;
    int64_t round_trip_ns = NS_PER_US * connection->round_trip_us;
    if (!round_trip_ns)
        traffic->suspicion_ns = NEVER_NS;
    else if (traffic->sacked.count && !traffic->sender.recovery)
        traffic->suspicion_ns = min_ns(traffic->suspicion_ns, stack->now_ns + round_trip_ns / 4);
    else if (connection->has_lost && tcp_flight(connection) > connection->mss_bytes)
        traffic->suspicion_ns = stack->now_ns + max_ns(2 * round_trip_ns, SILENCE_LEAST_NS);
}

static void take_progress(const TcpStack *stack, TcpConnection *connection, uint32_t count)
{
    TcpTraffic *traffic = connection->traffic;
    TcpSender *sender = &traffic->sender;
    if (sender->recovery != RECOVERY_FAST)
        grow(connection, count);
    if (sender->recovery && !sequence_before(connection->unacknowledged, sender->recovery_end))
        sender->recovery = RECOVERY_NONE;
    if (sender->recovery) {
        /* All but one of the segments now acknowledged were counted as duplicates earlier. */
        sender->duplicates -= min_u32(sender->duplicates, (count - 1) / connection->mss_bytes);
        sender->is_urgent |= !connection->uses_sack;
    } else {
        sender->duplicates = 0;
    }
    traffic->suspicion_ns = NEVER_NS;
    traffic->timeout_ns =
        tcp_flight(connection) ? stack->now_ns + tcp_recovery_timeout_ns(connection) : NEVER_NS;
}

void tcp_recovery_take(TcpStack *stack, TcpConnection *connection, const TcpSegment *segment,
                       uint32_t acknowledged_bytes, bool is_duplicate)
{
    TcpTraffic *traffic = connection->traffic;
    TcpSender *sender = &traffic->sender;
    bool has_new_sacks = take_sacks(connection, segment);
    TcpRange timed = {sender->timed_end - 1, sender->timed_end};
    if (sender->is_timing && (sequence_before(timed.start, connection->unacknowledged) ||
                              tcp_ranges_overlap(&traffic->sacked, timed)))
        measure(stack, connection);
    if (acknowledged_bytes)
        take_progress(stack, connection, acknowledged_bytes);
    if (!tcp_flight(connection))
        return;

    bool was_overtaken = connection->uses_sack ? has_new_sacks : is_duplicate;
    if (!was_overtaken && !acknowledged_bytes)
        return;
    sender->duplicates += was_overtaken;
    if (shows_loss(connection))
        begin_recovery(connection, RECOVERY_FAST);
    else if (sender->recovery)
        mark_lost(connection);
    await_suspicion(stack, connection);
}

TcpRange tcp_recovery_next_lost(const TcpConnection *connection)
{
    const TcpSender *sender = &connection->traffic->sender;
    if (!sender->is_urgent && !tcp_recovery_allows(connection))
        return (TcpRange){0};
    return tcp_ranges_first_gap(&connection->traffic->sacked,
                                (TcpRange){sender->resend_next, sender->lost_end});
}

/* After a pause longer than the timeout, what we knew of the network is stale (RFC 5681, 4.1). */
static void restart_if_idle(const TcpStack *stack, TcpConnection *connection)
{
    if (connection->congestion_bytes > first_window(connection) &&
        (tcp_now_ms(stack) - connection->since_ms) * NS_PER_MS >
            tcp_recovery_timeout_ns(connection))
        connection->congestion_bytes = first_window(connection);
}

void tcp_recovery_note_sent(TcpStack *stack, TcpConnection *connection, TcpRange sent)
{
    TcpTraffic *traffic = connection->traffic;
    TcpSender *sender = &traffic->sender;
    bool is_first_in_flight = sent.start == connection->unacknowledged;
    if (is_first_in_flight)
        traffic->timeout_ns = stack->now_ns + tcp_recovery_timeout_ns(connection);
    if (sent.start != connection->send_next) {
        stack->counters.retransmissions++;
        sender->resend_next = sent.end;
        sender->sent_before_resend = connection->send_next;
        sender->is_urgent = false;
        sender->is_timing = false; /* an answer could now be to either copy (Karn's rule) */
        return;
    }
    if (is_first_in_flight)
        restart_if_idle(stack, connection);
    if (!sender->is_timing) {
        sender->is_timing = true;
        sender->timed_end = sent.end;
        sender->timed_ns = stack->now_ns;
    }
    connection->send_next = sent.end;
    connection->since_ms = tcp_now_ms(stack);
    sender->flight_bytes = tcp_flight(connection);
    if (connection->has_lost)
        await_suspicion(stack, connection);
}
