/*
 * Two TCP stacks exchange seeded streams over bad links. The programs on top act only on events, so
 * an event that is missing leaves a stream unfinished.
 */
#include "unit.h"

#include "../support/tcp_pair.h"

enum { CONNECTIONS = 4, PIECE_BYTES = 40000 };

/* One end of a connection. Each sends `total_bytes`, shuts down, and reads to the end. */
typedef struct {
    int side, socket;
    uint64_t stream; /* the client's port, which both ends know */
    size_t sent_bytes, received_bytes;
    bool is_shut, is_closed;
} End;

typedef struct {
    Pair *pair;
    size_t total_bytes;
    End ends[2 * CONNECTIONS];
    size_t end_count, closed_count;
} Transfer;

typedef struct {
    TcpCounters client, server;
    int64_t took_ns;
    bool has_wrapped;
} Outcome;

static uint8_t pattern[1 << 21];

static const uint8_t *stream_at(const End *end, int sender, size_t offset)
{
    return pattern + end->stream * 2 + sender + offset;
}

static void send_some(Transfer *transfer, End *end)
{
    TcpStack *stack = transfer->pair->sides[end->side].stack;
    while (end->sent_bytes < transfer->total_bytes) {
        size_t count = min_u64(transfer->total_bytes - end->sent_bytes,
                               1 + random_next(&transfer->pair->random) % PIECE_BYTES);
        uint8_t *bytes = (uint8_t *)stream_at(end, end->side, end->sent_bytes);
        struct iovec parts[] = {{bytes, count / 3}, {bytes + count / 3, count - count / 3}};
        ssize_t taken = tcp_send(stack, end->socket, parts, 2);
        assert_true(taken > 0 || errno == EAGAIN);
        end->sent_bytes += taken > 0 ? (size_t)taken : 0;
        if (taken < (ssize_t)count)
            return;
    }
    tcp_shutdown(stack, end->socket);
    end->is_shut = true;
}

static void serve(Transfer *transfer, End *end)
{
    TcpStack *stack = transfer->pair->sides[end->side].stack;
    assert_false(end->is_closed);
    assert_int_equal(tcp_error(stack, end->socket), 0);
    send_some(transfer, end);

    static char piece[PIECE_BYTES];
    int64_t stamp_ns;
    size_t room_bytes = 1 + random_next(&transfer->pair->random) % PIECE_BYTES;
    ssize_t count = tcp_receive(stack, end->socket, piece, room_bytes, &stamp_ns);
    if (count > 0) {
        assert_true(!memcmp(piece, stream_at(end, !end->side, end->received_bytes), (size_t)count));
        assert_true(stamp_ns <= transfer->pair->now_ns);
        end->received_bytes += (size_t)count;
        tcp_repeat(stack, end->socket, end);
    } else if (!count && end->is_shut) {
        assert_int_equal(end->received_bytes, transfer->total_bytes);
        tcp_close(stack, end->socket);
        end->is_closed = true;
        transfer->closed_count++;
    }
}

static End *add_end(Transfer *transfer, int side, int socket)
{
    assert_true(socket >= 0 && transfer->end_count < COUNT_OF(transfer->ends));
    const TcpFlow *flow = &pair_connection(transfer->pair, side, socket)->flow;
    End *end = &transfer->ends[transfer->end_count++];
    *end = (End){side, socket, side == CLIENT ? flow->local_port : flow->remote_port};
    tcp_repeat(transfer->pair->sides[side].stack, socket, end);
    return end;
}

static void take_events(Transfer *transfer, int side)
{
    Pair *pair = transfer->pair;
    for (TransportEvent event; tcp_take_events(pair->sides[side].stack, &event, 1);) {
        if (event.owner != pair) {
            serve(transfer, event.owner);
            continue;
        }
        for (int socket; (socket = tcp_accept(pair->sides[SERVER].stack, pair->listener)) >= 0;)
            serve(transfer, add_end(transfer, SERVER, socket));
    }
}

/* Every byte must arrive, and in the end both stacks must hold nothing. */
static Outcome run_transfer(PairSetup setup, size_t total_bytes)
{
    Pair *pair = pair_new(setup);
    Transfer transfer = {pair, total_bytes};
    Outcome outcome = {0};
    for (int i = 0; i < CONNECTIONS; i++) {
        End *end = add_end(&transfer, CLIENT, pair_connect(pair, NULL));
        uint32_t first = pair_connection(pair, CLIENT, end->socket)->send_next;
        outcome.has_wrapped |= first + total_bytes > UINT32_MAX;
    }
    while (transfer.closed_count < COUNT_OF(transfer.ends)) {
        if (!pair_step(pair, NEVER_NS))
            fail_msg("seed %d: stuck with nothing due", (int)setup.seed);
        take_events(&transfer, CLIENT);
        take_events(&transfer, SERVER);
    }
    outcome.took_ns = pair->now_ns - setup.start_ns;
    while (pair_step(pair, NEVER_NS)) {
    }
    outcome.client = *tcp_counters(pair->sides[CLIENT].stack);
    outcome.server = *tcp_counters(pair->sides[SERVER].stack);
    assert_int_equal(outcome.client.connections + outcome.server.connections, 0);
    assert_int_equal(outcome.client.closing + outcome.server.closing, 0);
    assert_int_equal(outcome.client.buffer_bytes + outcome.server.buffer_bytes, 0);
    pair_free(pair);
    return outcome;
}

static uint64_t seed_count(void)
{
    const char *text = getenv("TCP_SEEDS");
    return text ? strtoull(text, NULL, 10) : 6;
}

TEST(a_clean_link_needs_no_repair)
{
    for (uint64_t seed = 0; seed < 4; seed++) {
        PairSetup setup = {seed, .delay_ns = 20 * NS_PER_MS, .is_v6 = seed & 1,
                           .config.mtu_bytes = seed & 2 ? 9000 : 0};
        Outcome outcome = run_transfer(setup, 1500000);
        assert_int_equal(outcome.client.retransmissions + outcome.server.retransmissions, 0);
        assert_int_equal(outcome.client.out_of_order + outcome.server.out_of_order, 0);
        assert_int_equal(outcome.client.resets_out + outcome.server.resets_out, 0);

        /* Slow start needs seven round trips for this much, and 64 KiB windows would need 23. */
        assert_in_range(outcome.took_ns, 7 * 40 * NS_PER_MS, 12 * 40 * NS_PER_MS);
    }
}

static void survive_loss(double loss, bool hides_sack)
{
    uint64_t frames = 0, retransmissions = 0, timeouts = 0;
    for (uint64_t seed = 0; seed < seed_count(); seed++) {
        PairSetup setup = {seed, loss, .delay_ns = NS_PER_MS, .is_v6 = seed & 1,
                           .hides_sack = hides_sack};
        Outcome outcome = run_transfer(setup, 300000);
        frames += CONNECTIONS * 300000 / 1440;
        retransmissions += outcome.client.retransmissions;
        timeouts += outcome.client.timeouts;
    }
    assert_in_range(retransmissions, (double)frames * loss / 2, (double)frames * loss * 2);
    assert_true(timeouts < retransmissions / (hides_sack ? 2 : 4));
}

TEST(most_losses_are_repaired_without_a_timeout_and_little_is_sent_in_vain)
{
    survive_loss(0.02, false);
    survive_loss(0.10, false);
}

TEST(a_peer_without_sack_is_served_too)
{
    survive_loss(0.02, true);
    survive_loss(0.10, true);
}

TEST(streams_survive_every_mix_of_troubles)
{
    static const double LOSSES[] = {0, 0.02, 0.10};
    static const uint32_t WINDOWS[] = {0, 0, 100, 1000, 5000, 70000};
    for (uint64_t seed = 0; seed < 12 * seed_count(); seed++) {
        uint64_t bits = random_at(1, seed);
        PairSetup setup = {
            seed,
            LOSSES[seed % 3],
            .duplication = bits & 1 ? 0.05 : 0,
            .delay_ns = bits & 2 ? 50 * NS_PER_MS : 20 * NS_PER_US,
            .jitter_ns = bits & 4 ? 5 * NS_PER_MS : 0,
            .wire_full = bits & 8 ? 0.3 : 0,
            .is_v6 = bits & 16,
            .hides_sack = bits & 32,
            .config.buffer_limit_bytes = bits & 64 ? 40000 : 0,
            .config.window_bytes = WINDOWS[(bits >> 8) % COUNT_OF(WINDOWS)],
        };
        run_transfer(setup, setup.config.window_bytes == 100 ? 5000 : (bits >> 16) % 150000);
    }
}

TEST(a_path_that_silently_drops_large_packets_is_got_through)
{
    PairSetup setup = {.delay_ns = NS_PER_MS, .path_mtu_bytes = 1280, .is_v6 = true};
    assert_int_equal(run_transfer(setup, 100000).client.timeouts, 3 * CONNECTIONS);
}

TEST(sequence_numbers_may_wrap_in_the_middle_of_a_recovery)
{
    for (uint64_t seed = 0; seed < seed_count(); seed++) {
        PairSetup setup = {seed, 0.05, .delay_ns = NS_PER_MS, .jitter_ns = NS_PER_MS};
        Pair *trial = pair_new(setup);
        uint32_t first = pair_connection(trial, CLIENT, pair_connect(trial, NULL))->send_next;
        pair_free(trial);
        setup.start_ns = 64 * (int64_t)(UINT32_MAX - 50000 - first);
        assert_true(run_transfer(setup, 100000).has_wrapped);
    }
}

int main(void)
{
    for (uint64_t i = 0, random = 0; i < sizeof pattern; i++)
        pattern[i] = (uint8_t)random_next(&random);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_clean_link_needs_no_repair),
        cmocka_unit_test(most_losses_are_repaired_without_a_timeout_and_little_is_sent_in_vain),
        cmocka_unit_test(a_peer_without_sack_is_served_too),
        cmocka_unit_test(streams_survive_every_mix_of_troubles),
        cmocka_unit_test(a_path_that_silently_drops_large_packets_is_got_through),
        cmocka_unit_test(sequence_numbers_may_wrap_in_the_middle_of_a_recovery),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
