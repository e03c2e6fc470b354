/* When the packet engine lets responses collect, judged from a real stack's counters. */
#include "unit.h"

#include "../support/tcp_pair.h"
#include "xdp/moderation.h"

static Pair *pair;
static int sockets[2];
static Moderation moderation;
static int64_t now_ns;

static void pass(int from, size_t count)
{
    static char bytes[5000];
    int64_t stamp_ns;
    tcp_send(pair->sides[from].stack, sockets[from], &(struct iovec){bytes, count}, 1);
    pair_run(pair, NS_PER_MS);
    assert_int_equal(
        tcp_receive(pair->sides[!from].stack, sockets[!from], bytes, sizeof bytes, &stamp_ns),
        count);
}

/* So many exchanges, which the thread sees `gap_us` apart. Gives how long it then waits. */
static int64_t wait_us_after(int count, size_t response_bytes, int64_t gap_us)
{
    for (int i = 0; i < count; i++) {
        pass(CLIENT, 50);
        pass(SERVER, response_bytes);
        now_ns += gap_us * NS_PER_US;
        moderation_review(&moderation, tcp_counters(pair->sides[CLIENT].stack), now_ns);
    }
    return moderation.wait_ns / NS_PER_US;
}

TEST(it_waits_only_while_many_small_responses_come_close_together)
{
    pair = pair_new((PairSetup){.delay_ns = NS_PER_MS / 4});
    sockets[CLIENT] = pair_connect(pair, pair);
    pair_run(pair, 20 * NS_PER_MS);
    sockets[SERVER] = tcp_accept(pair->sides[SERVER].stack, pair->listener);

    assert_int_equal(wait_us_after(2001, 100, 5), 0); /* nobody has allowed it */
    moderation.most_responses = 6;
    assert_int_equal(wait_us_after(1000, 100, 5), 30);
    assert_int_equal(wait_us_after(1000, 100, 20), 50);
    assert_int_equal(wait_us_after(1000, 100, 26), 0);
    assert_int_equal(wait_us_after(1000, 100, 5), 30);

    assert_int_equal(wait_us_after(1, 5000, 5), 0);
    assert_int_equal(wait_us_after(999, 100, 5), 0);
    assert_int_equal(wait_us_after(1, 100, 5), 30);
    static char upload[100000];
    tcp_send(pair->sides[CLIENT].stack, sockets[CLIENT], &(struct iovec){upload, 40000}, 1);
    pair_run(pair, 10 * NS_PER_MS);
    tcp_receive(pair->sides[SERVER].stack, sockets[SERVER], upload, sizeof upload, &(int64_t){0});
    assert_int_equal(wait_us_after(1, 100, 5), 0);
    assert_int_equal(wait_us_after(1001, 100, 5), 30);
    pair_connect(pair, pair);
    assert_int_equal(wait_us_after(1, 100, 5), 0);
    pair_free(pair);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_waits_only_while_many_small_responses_come_close_together),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
