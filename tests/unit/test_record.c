/* The rules of the record layer that no ordinary peer exercises. test_tls.c has the others. */
#include "unit.h"

#include <openssl/ssl.h>

#include "base/memory.h"
#include "net/record.h"

/* The two sides use different libraries where there are two. */
typedef struct {
    RecordLayer client, server;
    Buffer wire;
} Pair;

static Pair pair_new(void)
{
    Pair pair = {
        .client = {.secret_bytes = 32, .is_client = true, .in.secret = "a", .out.secret = "b"},
        .server = {.secret_bytes = 32, .in.secret = "b", .out.secret = "a"}};
    pair.client.library = aead_is_available(AEAD_IPSEC_MB) ? AEAD_IPSEC_MB : AEAD_EVP;
    record_start(&pair.client);
    record_start(&pair.server);
    return pair;
}

static void pair_free(Pair *pair)
{
    record_stop(&pair->client);
    record_stop(&pair->server);
    buffer_free(&pair->wire);
}

/* Opens what is on the wire, and gives the last result. */
static RecordResult open_all(Pair *pair, RecordLayer *reader, size_t *count)
{
    RecordResult result = {0};
    for (size_t at = 0; at < pair->wire.length && result.status == RECORD_OPENED; ++*count) {
        result = record_open(reader, pair->wire.data + at);
        at += record_wire_bytes(pair->wire.data + at);
    }
    pair->wire.length = 0;
    return result;
}

static RecordResult to_client(Pair *pair, RecordType type, Span content)
{
    record_seal(&pair->server, type, &content, 1, &pair->wire);
    return open_all(pair, &pair->client, &(size_t){0});
}

static void assert_refused(RecordResult result, int alert)
{
    assert_int_equal(result.status, RECORD_REFUSED);
    assert_int_equal(result.alert, alert);
    assert_int_equal(result.plain.length, 0);
}

/* With an empty nonce. */
#define TICKET                                                                                     \
    "\4\0\0\16"                                                                                    \
    "\0\0\0\1"                                                                                     \
    "\0\0\0\0"                                                                                     \
    "\0"                                                                                           \
    "\0\1t"                                                                                        \
    "\0\0"

TEST(tickets_may_be_split_and_joined_anywhere)
{
    Pair pair = pair_new();
    for (size_t step = 1; step <= sizeof(TICKET TICKET); step++) {
        for (Span rest = SPAN(TICKET TICKET); rest.length;)
            assert_int_equal(to_client(&pair, RECORD_HANDSHAKE, span_take(&rest, step)).status,
                             RECORD_OPENED);
        assert_true(span_equal(to_client(&pair, RECORD_DATA, SPAN("a\0")).plain, SPAN("a\0")));
    }
    pair_free(&pair);
}

TEST(forbidden_content_earns_its_alert)
{
    const struct {
        Span content;
        RecordType type;
        int alert;
    } cases[] = {
        {SPAN("\0\0\0"), 0, SSL_AD_UNEXPECTED_MESSAGE}, /* nothing but padding */
        {SPAN("\1"), RECORD_CHANGE_CIPHER_SPEC, SSL_AD_UNEXPECTED_MESSAGE},
        {SPAN(""), RECORD_HANDSHAKE, SSL_AD_UNEXPECTED_MESSAGE},
        {SPAN(""), RECORD_ALERT, SSL_AD_UNEXPECTED_MESSAGE},
        {SPAN("\1"), RECORD_ALERT, SSL_AD_DECODE_ERROR},
        {SPAN("\1\0\1\0"), RECORD_ALERT, SSL_AD_DECODE_ERROR},
        {SPAN("\15\0\0\1x"), RECORD_HANDSHAKE, SSL_AD_UNEXPECTED_MESSAGE},
        {SPAN("\4\377\377\377"), RECORD_HANDSHAKE, SSL_AD_DECODE_ERROR},
        {SPAN("\30\0\0\2\0\0"), RECORD_HANDSHAKE, SSL_AD_DECODE_ERROR},
        {SPAN("\30\0\0\1\2"), RECORD_HANDSHAKE, SSL_AD_ILLEGAL_PARAMETER},
        {SPAN("\30\0\0\1\0" TICKET), RECORD_HANDSHAKE, SSL_AD_UNEXPECTED_MESSAGE},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Pair pair = pair_new();
        assert_refused(to_client(&pair, cases[i].type, cases[i].content), cases[i].alert);
        pair_free(&pair);
    }
}

TEST(nothing_comes_between_the_parts_of_a_message)
{
    Pair pair = pair_new();
    to_client(&pair, RECORD_HANDSHAKE, SPAN("\4\0"));
    assert_refused(to_client(&pair, RECORD_DATA, SPAN("x")), SSL_AD_UNEXPECTED_MESSAGE);
    pair_free(&pair);
}

TEST(a_server_takes_no_ticket)
{
    Pair pair = pair_new();
    record_seal(&pair.client, RECORD_HANDSHAKE, &SPAN(TICKET), 1, &pair.wire);
    assert_refused(open_all(&pair, &pair.server, &(size_t){0}), SSL_AD_UNEXPECTED_MESSAGE);
    pair_free(&pair);
}

TEST(alerts_mean_the_same_at_any_level)
{
    Pair pair = pair_new();
    assert_int_equal(to_client(&pair, RECORD_ALERT, SPAN("\1\132")).status, RECORD_OPENED);
    assert_int_equal(to_client(&pair, RECORD_ALERT, SPAN("\1\120")).status, RECORD_ALERTED);
    assert_int_equal(to_client(&pair, RECORD_ALERT, SPAN("\2\0")).status, RECORD_CLOSED);
    pair_free(&pair);
}

TEST(a_record_holds_16_kib_and_no_more)
{
    static const char BYTES[RECORD_PLAIN_MAX_BYTES + 1];
    Pair pair = pair_new();
    assert_int_equal(to_client(&pair, RECORD_DATA, (Span){BYTES, sizeof BYTES - 1}).plain.length,
                     RECORD_PLAIN_MAX_BYTES);
    assert_refused(to_client(&pair, RECORD_DATA, (Span){BYTES, sizeof BYTES}),
                   SSL_AD_RECORD_OVERFLOW);
    pair_free(&pair);
}

TEST(a_replayed_record_is_refused)
{
    Pair pair = pair_new();
    to_client(&pair, RECORD_DATA, SPAN("once"));
    pair.server.out.sequence--;
    assert_refused(to_client(&pair, RECORD_DATA, SPAN("once")), SSL_AD_BAD_RECORD_MAC);
    pair_free(&pair);
}

TEST(keys_change_before_the_record_limit)
{
    Pair pair = pair_new();
    assert_int_equal(pair.server.records_per_key, 1 << 24);
    pair.server.out.sequence = pair.client.in.sequence = (1 << 24) - 2;
    const uint64_t sequences[] = {(1 << 24) - 1, 1, 2};
    for (size_t i = 0; i < COUNT_OF(sequences); i++) {
        assert_true(span_equal(to_client(&pair, RECORD_DATA, SPAN("x")).plain, SPAN("x")));
        assert_int_equal(pair.client.in.sequence, sequences[i]);
    }
    pair_free(&pair);
}

TEST(a_requested_key_update_is_answered_once_before_data)
{
    Pair pair = pair_new();
    for (Span rest = SPAN("\30\0\0\1\1"); rest.length;)
        to_client(&pair, RECORD_HANDSHAKE, span_take(&rest, 1));
    size_t count = 0;
    record_seal(&pair.client, RECORD_DATA, &SPAN("x"), 1, &pair.wire);
    record_seal(&pair.client, RECORD_DATA, &SPAN("y"), 1, &pair.wire);
    assert_true(span_equal(open_all(&pair, &pair.server, &count).plain, SPAN("y")));
    assert_int_equal(count, 3);
    assert_int_equal(pair.server.in.sequence, 2);
    pair_free(&pair);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tickets_may_be_split_and_joined_anywhere),
        cmocka_unit_test(forbidden_content_earns_its_alert),
        cmocka_unit_test(nothing_comes_between_the_parts_of_a_message),
        cmocka_unit_test(a_server_takes_no_ticket),
        cmocka_unit_test(alerts_mean_the_same_at_any_level),
        cmocka_unit_test(a_record_holds_16_kib_and_no_more),
        cmocka_unit_test(a_replayed_record_is_refused),
        cmocka_unit_test(keys_change_before_the_record_limit),
        cmocka_unit_test(a_requested_key_update_is_answered_once_before_data),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
