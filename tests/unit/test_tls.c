/* TLS links against OpenSSL itself, as client and as server, on every record path. */
#include "link_rig.h"

#include "net/aead.h"
#include "net/record.h"
#include "net/tls_identity.h"

typedef struct {
    const char *cipher;
    TlsRecords records;
    const char *path; /* that the facts must name */
    bool serves;
} Setup;

#define AES_128 "TLS_AES_128_GCM_SHA256"
#define AES_256 "TLS_AES_256_GCM_SHA384"

static const Setup SETUPS[] = {
    {AES_128, TLS_RECORDS_IPSEC_MB, "ipsec-mb", false},
    {AES_256, TLS_RECORDS_IPSEC_MB, "ipsec-mb", false},
    {AES_128, TLS_RECORDS_IPSEC_MB, "ipsec-mb", true},
    {AES_128, TLS_RECORDS_EVP, "evp", false},
    {AES_256, TLS_RECORDS_EVP, "evp", true},
    {AES_128, TLS_RECORDS_LIBSSL, "libssl", false},
    {"TLS_CHACHA20_POLY1305_SHA256", TLS_RECORDS_AUTO, "libssl", true},
    {"ECDHE-ECDSA-AES128-GCM-SHA256", TLS_RECORDS_AUTO, "libssl", false},
    {"ECDHE-ECDSA-AES256-SHA384", TLS_RECORDS_AUTO, "libssl", true},
};

static bool is_1_3(const char *cipher)
{
    return span_starts_with(span_of(cipher), SPAN("TLS_"));
}

static SSL_CTX *peer_context(const char *cipher)
{
    SSL_CTX *context = SSL_CTX_new(TLS_method());
    assert_true(tls_identity_make(context, &(Error){0}));
    if (is_1_3(cipher)) {
        SSL_CTX_set_ciphersuites(context, cipher);
    } else {
        SSL_CTX_set_max_proto_version(context, TLS1_2_VERSION);
        SSL_CTX_set_cipher_list(context, cipher);
    }
    return context;
}

/* Takes what the peer has written. */
static Buffer peer_output(Rig *rig)
{
    Buffer bytes = {0};
    int length = BIO_pending(SSL_get_wbio(rig->peer));
    BIO_read(SSL_get_wbio(rig->peer), buffer_reserve(&bytes, (size_t)length + 1), length);
    bytes.length = (size_t)length;
    return bytes;
}

static void pass_on(Rig *rig, size_t step)
{
    Buffer bytes = peer_output(rig);
    rig_deliver(rig, buffer_span(&bytes), step);
    buffer_free(&bytes);
}

static void add_peer(Rig *rig, SSL_CTX *context, bool connects)
{
    rig->peer = SSL_new(context);
    SSL_set_bio(rig->peer, BIO_new_socket(rig->peer_fd, BIO_NOCLOSE), BIO_new(BIO_s_mem()));
    (connects ? SSL_set_connect_state : SSL_set_accept_state)(rig->peer);
}

static void shake_hands(Rig *rig, size_t step)
{
    for (int flight = 0; flight < 3; flight++) {
        rig_peer_read(rig);
        pass_on(rig, step);
    }
}

static TlsContext *client(TlsClientSettings settings)
{
    settings.host = settings.host ? settings.host : "localhost";
    settings.alpn = "http/1.1";
    TlsContext *context = tls_client_new(&settings, &(Error){0});
    assert_non_null(context);
    return context;
}

static void connect_to_peer(Rig *rig, TlsContext *context, const char *cipher)
{
    SSL_CTX *peer = peer_context(cipher);
    rig_open(rig, context);
    add_peer(rig, peer, false);
    SSL_CTX_free(peer);
    shake_hands(rig, 4096);
}

/* Runs a check on a fresh connection of each kind, whose handshake came `step` bytes at a time. */
static void on_every_path(void (*check)(Rig *, const Setup *), size_t step)
{
    for (const Setup *setup = SETUPS; setup < SETUPS + COUNT_OF(SETUPS); setup++) {
        if (setup->records == TLS_RECORDS_IPSEC_MB && !aead_is_available(AEAD_IPSEC_MB))
            continue;
        Rig rig;
        TlsServerSettings server = {.records = setup->records};
        rig_open(&rig, setup->serves ? tls_server_new(&server, &(Error){0})
                                     : client((TlsClientSettings){.insecure = true,
                                                                  .records = setup->records}));
        SSL_CTX *peer = peer_context(setup->cipher);
        add_peer(&rig, peer, setup->serves);
        SSL_CTX_free(peer);
        assert_false(link_is_ready(&rig.link));
        shake_hands(&rig, step);
        assert_true(link_is_ready(&rig.link));
        assert_string_equal(link_io_tls_facts(rig.io)->cipher, setup->cipher);
        assert_string_equal(link_io_tls_facts(rig.io)->records, setup->path);
        check(&rig, setup);
        rig_close(&rig);
        ERR_clear_error();
    }
}

#define ON_EVERY_PATH(name, step)                                                                  \
    static void check_##name(Rig *rig, const Setup *setup);                                        \
    TEST(name)                                                                                     \
    {                                                                                              \
        on_every_path(check_##name, step);                                                         \
    }                                                                                              \
    static void check_##name(Rig *rig, __attribute__((unused)) const Setup *setup)

static void exchange(Rig *rig, size_t step)
{
    rig->got.length = rig->peer_got.length = 0;
    SSL_write(rig->peer, "ping", 4);
    SSL_write(rig->peer, "s", 1);
    pass_on(rig, step);
    assert_int_equal(rig->last.cause, CAUSE_NONE);
    assert_holds(&rig->got, SPAN("pings"));
    link_put(&rig->link, rig->io, SPAN("pong"), LINK_COPY);
    assert_int_equal(link_flush(&rig->link, rig->io), CAUSE_NONE);
    assert_int_equal(rig_peer_read(rig), SSL_ERROR_WANT_READ);
    assert_holds(&rig->peer_got, SPAN("pong"));
}

ON_EVERY_PATH(records_may_be_split_anywhere, 1)
{
    for (size_t step = 1; step < 60; step++)
        exchange(rig, step);
}

ON_EVERY_PATH(large_bodies_go_both_ways, 4096)
{
    rig_check_blocked_writes(rig, (uint64_t)(setup - SETUPS));
    SSL_write(rig->peer, rig->peer_got.data, 1000000);
    pass_on(rig, 50001);
    assert_holds(&rig->got, (Span){rig->peer_got.data, 1000000});
}

ON_EVERY_PATH(a_head_and_a_body_are_one_record, 4096)
{
    Buffer body = random_bytes(1, 10240);
    link_put(&rig->link, rig->io, SPAN("POST / HTTP/1.1\r\n\r\n"), LINK_COPY);
    link_put(&rig->link, rig->io, buffer_span(&body), LINK_UNTIL_SENT);
    link_flush(&rig->link, rig->io);
    assert_int_equal(SSL_read(rig->peer, buffer_reserve(&rig->peer_got, 20000), 20000), 10259);
    buffer_free(&body);
}

ON_EVERY_PATH(padding_tickets_and_key_updates_pass, 4096)
{
    if (!is_1_3(setup->cipher))
        return;
    SSL_set_block_padding(rig->peer, 512);
    for (size_t round = 0; round < 6; round++) {
        int kind = round % 2 ? SSL_KEY_UPDATE_REQUESTED : SSL_KEY_UPDATE_NOT_REQUESTED;
        assert_int_equal(SSL_key_update(rig->peer, kind), 1);
        exchange(rig, 1 + 100 * round);
        if (!setup->serves)
            assert_int_equal(SSL_new_session_ticket(rig->peer), 1);
        exchange(rig, 4096);
    }
}

ON_EVERY_PATH(a_flipped_bit_is_named_and_gives_no_bytes, 4096)
{
    SSL_write(rig->peer, "a secret", 8);
    Buffer record = peer_output(rig);
    record.data[record.length - 20] ^= 4;
    rig_deliver(rig, buffer_span(&record), 4096);
    buffer_free(&record);
    assert_int_equal(rig->last.cause, CAUSE_TLS_RECORD);
    assert_int_equal(rig->got.length, 0);
    assert_int_equal(rig_peer_read(rig), SSL_ERROR_SSL);
    assert_int_equal(ERR_GET_REASON(ERR_peek_last_error()), SSL_R_SSLV3_ALERT_BAD_RECORD_MAC);
}

ON_EVERY_PATH(the_peers_alert_is_named, 4096)
{
    char junk[5 + 64] = {23, 3, 3, 0, 64};
    assert_int_equal(write(rig->link.fd, junk, sizeof junk), sizeof junk);
    assert_int_equal(rig_peer_read(rig), SSL_ERROR_SSL);
    pass_on(rig, 4096);
    assert_int_equal(rig->last.cause, CAUSE_TLS_ALERT);
    assert_string_equal(link_io_detail(rig->io), "20, bad record mac");
}

ON_EVERY_PATH(close_notify_goes_both_ways, 4096)
{
    SSL_write(rig->peer, "bye", 3);
    SSL_shutdown(rig->peer);
    pass_on(rig, 4096);
    assert_holds(&rig->got, SPAN("bye"));
    assert_true(rig->last.ended && !rig->last.cut && !rig->last.cause);
    link_close(&rig->link, rig->io);
    assert_int_equal(rig_peer_read(rig), SSL_ERROR_ZERO_RETURN);
}

ON_EVERY_PATH(an_end_between_records_is_no_error, 4096)
{
    shutdown(rig->peer_fd, SHUT_WR);
    rig_read(rig);
    assert_true(rig->last.ended && !rig->last.cut && !rig->last.cause);
}

ON_EVERY_PATH(an_end_inside_a_record_is_a_cut, 4096)
{
    rig_deliver(rig, SPAN("\x17\x03\x03\x00\x30half"), 4096);
    shutdown(rig->peer_fd, SHUT_WR);
    rig_read(rig);
    assert_true(rig->last.ended && rig->last.cut);
}

static int enlarge_ticket(SSL *peer, void *unused)
{
    (void)unused;
    static const char FILLER[1000];
    return SSL_SESSION_set1_ticket_appdata(SSL_get_session(peer), FILLER, sizeof FILLER);
}

/* Writes two records' worth while the peer's handshake message is half delivered or unanswered. */
static void write_inside_a_handshake(Rig *rig)
{
    Buffer text = random_bytes(1, 20000), output = peer_output(rig);
    Span rest = buffer_span(&output);
    rig_deliver(rig, span_take(&rest, record_wire_bytes(rest.data)), 4096);
    link_put(&rig->link, rig->io, buffer_span(&text), LINK_UNTIL_FLUSH);
    assert_int_equal(link_flush(&rig->link, rig->io), CAUSE_NONE);
    rig_deliver(rig, rest, 4096);
    shake_hands(rig, 4096);
    assert_holds(&rig->peer_got, buffer_span(&text));
    exchange(rig, 4096);
    buffer_free(&text);
    buffer_free(&output);
}

ON_EVERY_PATH(a_write_may_fall_inside_a_ticket_or_a_renegotiation, 4096)
{
    if (setup->serves)
        return;
    if (is_1_3(setup->cipher)) {
        SSL_CTX_set_session_ticket_cb(SSL_get_SSL_CTX(rig->peer), enlarge_ticket, NULL, NULL);
        SSL_set_max_send_fragment(rig->peer, 512);
        assert_int_equal(SSL_new_session_ticket(rig->peer), 1);
    } else {
        assert_int_equal(SSL_renegotiate(rig->peer), 1);
    }
    assert_int_equal(SSL_do_handshake(rig->peer), 1);
    write_inside_a_handshake(rig);
    assert_false(SSL_renegotiate_pending(rig->peer));
}

TEST(plain_text_is_not_tls)
{
    Rig rig;
    rig_open(&rig, client((TlsClientSettings){.insecure = true}));
    rig_deliver(&rig, SPAN("HTTP/1.1 400 Bad Request\r\n"), 4096);
    assert_int_equal(rig.last.cause, CAUSE_NOT_TLS);
    rig_close(&rig);
}

TEST(a_certificate_is_verified_by_default)
{
    Rig rig;
    connect_to_peer(&rig, client((TlsClientSettings){0}), AES_128);
    assert_int_equal(rig.last.cause, CAUSE_CERTIFICATE);
    assert_string_equal(link_io_detail(rig.io), "self-signed certificate");
    assert_false(link_is_ready(&rig.link));
    rig_close(&rig);
}

TEST(sni_is_for_names_alone)
{
    const char *cases[][2] = {{"a.test", "a.test"},
                              {"a.test.", "a.test"},
                              {"127.0.0.1", "none"},
                              {"::1", "none"},
                              {"fe80::1%lo", "none"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        Rig rig;
        connect_to_peer(&rig, client((TlsClientSettings){.host = cases[i][0], .insecure = true}),
                        AES_128);
        const char *name = SSL_get_servername(rig.peer, TLSEXT_NAMETYPE_host_name);
        assert_string_equal(name ? name : "none", cases[i][1]);
        rig_close(&rig);
    }
}

TEST(a_client_resumes_only_when_asked)
{
    const char *ciphers[] = {AES_128, "ECDHE-ECDSA-AES128-GCM-SHA256"};
    for (int variant = 0; variant < 4; variant++) {
        bool resume = variant & 1;
        TlsContext *context = client((TlsClientSettings){.insecure = true, .resume = resume});
        SSL_CTX *peer = peer_context(ciphers[variant / 2]);
        for (int connection = 0; connection < 5; connection++) {
            Rig rig;
            rig_open(&rig, context);
            rig.context = NULL;
            add_peer(&rig, peer, false);
            shake_hands(&rig, 4096);
            exchange(&rig, 4096);
            assert_int_equal(SSL_session_reused(rig.peer), resume && connection);
            assert_int_equal(link_io_tls_facts(rig.io)->resumed, resume && connection);
            rig_close(&rig);
        }
        SSL_CTX_free(peer);
        tls_free(context);
    }
}

TEST(the_server_resumes_chooses_http1_and_honours_small_records)
{
    TlsContext *context = tls_server_new(&(TlsServerSettings){0}, &(Error){0});
    SSL_CTX *peer = peer_context(AES_128);
    SSL_CTX_set_alpn_protos(peer, (const uint8_t *)"\2h2\10http/1.1", 12);
    SSL_SESSION *session = NULL;
    for (int connection = 0; connection < 3; connection++) {
        Rig rig;
        rig_open(&rig, context);
        rig.context = NULL;
        add_peer(&rig, peer, true);
        if (connection == 1)
            SSL_set_session(rig.peer, session);
        if (connection == 2)
            SSL_set_tlsext_max_fragment_length(rig.peer, TLSEXT_max_fragment_length_512);
        shake_hands(&rig, 4096);
        rig_check_blocked_writes(&rig, 1);
        assert_true(link_alpn_agreed(&rig.link));
        assert_int_equal(SSL_session_reused(rig.peer), connection == 1);
        session = session ? session : SSL_SESSION_dup(SSL_get_session(rig.peer));
        rig_close(&rig);
    }
    SSL_SESSION_free(session);
    SSL_CTX_free(peer);
    tls_free(context);
}

static void assert_offer(const char *ciphers, TlsVersion version, const char *expected)
{
    Error error = {0};
    TlsClientSettings settings = {
        .host = "a", .alpn = "h2", .insecure = true, .version = version, .ciphers = ciphers};
    TlsContext *context = tls_client_new(&settings, &error);
    assert_string_equal(context ? tls_cipher_offer(context) : error.text, expected);
    tls_free(context);
}

TEST(only_the_named_ciphers_are_offered)
{
    assert_offer(NULL, TLS_VERSION_1_3, AES_128 ":" AES_256 ":TLS_CHACHA20_POLY1305_SHA256");
    assert_offer("tls_aes_256_gcm_sha384", TLS_VERSION_ANY, AES_256);
    assert_offer("AES128-SHA", TLS_VERSION_ANY, "AES128-SHA");
    assert_offer("AES128-SHA:" AES_256, TLS_VERSION_ANY, AES_256 ":AES128-SHA");
    assert_offer("aes128-sha, AES256-SHA", TLS_VERSION_ANY, "AES128-SHA:AES256-SHA");
    assert_offer("AES128-SHA:" AES_256, TLS_VERSION_1_2, "AES128-SHA");
    assert_offer("AES128-SHA:AES256-SHA:!AES256", TLS_VERSION_ANY, "AES128-SHA");
    assert_offer("AES128-SHA", TLS_VERSION_1_3,
                 "the ciphers 'AES128-SHA' include none for TLS 1.3");
    assert_offer(AES_128 ":oops", TLS_VERSION_ANY,
                 "unknown cipher 'oops': `openssl ciphers` lists the names");
    assert_offer(AES_128 ":TLS_X", TLS_VERSION_ANY,
                 "unknown cipher 'TLS_X': `openssl ciphers` lists the names");
    assert_offer("TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256", TLS_VERSION_ANY,
                 "ECDHE-RSA-AES128-GCM-SHA256");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(records_may_be_split_anywhere),
        cmocka_unit_test(large_bodies_go_both_ways),
        cmocka_unit_test(a_head_and_a_body_are_one_record),
        cmocka_unit_test(padding_tickets_and_key_updates_pass),
        cmocka_unit_test(a_flipped_bit_is_named_and_gives_no_bytes),
        cmocka_unit_test(the_peers_alert_is_named),
        cmocka_unit_test(close_notify_goes_both_ways),
        cmocka_unit_test(an_end_between_records_is_no_error),
        cmocka_unit_test(an_end_inside_a_record_is_a_cut),
        cmocka_unit_test(a_write_may_fall_inside_a_ticket_or_a_renegotiation),
        cmocka_unit_test(plain_text_is_not_tls),
        cmocka_unit_test(a_certificate_is_verified_by_default),
        cmocka_unit_test(sni_is_for_names_alone),
        cmocka_unit_test(a_client_resumes_only_when_asked),
        cmocka_unit_test(the_server_resumes_chooses_http1_and_honours_small_records),
        cmocka_unit_test(only_the_named_ciphers_are_offered),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
