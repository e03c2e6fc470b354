/* A QUIC connection's life, its timer, and the causes of its end. */
#include <gnutls/crypto.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/units.h"
#include "net/link_io.h"
#include "net/quic_state.h"
#include "net/tls_facts.h"

enum {
    /* Within the 25 ms that a server allows by default, even if our timer is late. */
    IDLE_ACK_DELAY_NS = 15 * NS_PER_MS,
    FULL_SOCKET_RETRY_NS = 200 * NS_PER_US,
    SERVER_STREAMS = 16, /* HTTP/3 needs three */
    FIRST_ID_BYTES = 16,
    /* Only loopback carries more. ngtcp2 keeps room for the largest on each connection. */
    READ_DATAGRAM_MAX_BYTES = 16 * 1024,
};

/* A socket has one path, and ngtcp2 only ever compares it with itself, so it needs no addresses. */
static struct sockaddr_in any_address = {.sin_family = AF_INET};
static const ngtcp2_path PATH = {.local = {(struct sockaddr *)&any_address, sizeof any_address},
                                 .remote = {(struct sockaddr *)&any_address, sizeof any_address}};

static void fill_at_random(uint8_t *bytes, size_t length, const ngtcp2_rand_ctx *unused)
{
    (void)unused;
    if (gnutls_rnd(GNUTLS_RND_NONCE, bytes, length) != 0)
        abort(); /* the system has no randomness */
}

/* The socket tells connections apart, so ours have empty IDs, and ngtcp2 never asks for more. */
static int refuse_new_id(ngtcp2_conn *conn, ngtcp2_cid *id, uint8_t *token, size_t length,
                         void *user)
{
    (void)conn, (void)id, (void)token, (void)length, (void)user;
    return NGTCP2_ERR_CALLBACK_FAILURE;
}

static int note_reset(ngtcp2_conn *conn, const ngtcp2_pkt_stateless_reset *packet, void *user)
{
    (void)conn, (void)packet;
    ((Quic *)user)->was_reset = true;
    return 0;
}

static ngtcp2_conn *conn_new(Quic *quic)
{
    ngtcp2_callbacks callbacks = {.rand = fill_at_random,
                                  .get_new_connection_id = refuse_new_id,
                                  .get_path_challenge_data =
                                      ngtcp2_crypto_get_path_challenge_data_cb,
                                  .recv_stateless_reset = note_reset};
    quic_handshake_attach(&callbacks);
    quic_streams_attach(&callbacks);
    quic_output_attach(&callbacks);

    ngtcp2_settings settings;
    ngtcp2_settings_default(&settings);
    settings.initial_ts = (ngtcp2_tstamp)quic->now_ns;
    settings.handshake_timeout = UINT64_MAX; /* we keep that time */
    settings.max_tx_udp_payload_size = QUIC_DATAGRAM_BYTES;
    settings.no_pmtud = 1;
    settings.ack_thresh = 1; /* every write acknowledges, and quic_flush chooses when to write */

    ngtcp2_transport_params limits;
    ngtcp2_transport_params_default(&limits);
    limits.initial_max_data = QUIC_WINDOW_BYTES;
    limits.initial_max_stream_data_bidi_local = QUIC_WINDOW_BYTES;
    limits.initial_max_stream_data_uni = QUIC_WINDOW_BYTES;
    limits.max_udp_payload_size = READ_DATAGRAM_MAX_BYTES;
    limits.initial_max_streams_uni = SERVER_STREAMS;

    ngtcp2_cid server_id = {.datalen = FIRST_ID_BYTES}, own_id = {0};
    fill_at_random(server_id.data, server_id.datalen, NULL);
    ngtcp2_conn *conn = NULL;
    int code = ngtcp2_conn_client_new(&conn, &server_id, &own_id, &PATH, NGTCP2_PROTO_VER_V1,
                                      &callbacks, &settings, &limits, NULL, quic);
    return memory_checked(code ? NULL : conn);
}

Quic *quic_new(const QuicSpec *spec, int64_t now_ns)
{
    Quic *quic = memory_new(1, sizeof *quic);
    *quic = (Quic){.spec = *spec, .now_ns = now_ns, .write_due_ns = now_ns};
    list_init(&quic->waiting);
    list_init(&quic->sending);
    list_init(&quic->resting);
    quic->conn = conn_new(quic);
    quic_handshake_begin(quic);
    return quic;
}

/* The end. */

static void say_farewell(Quic *quic, uint64_t code)
{
    ngtcp2_ccerr reason;
    if (!quic->failure)
        ngtcp2_ccerr_set_application_error(&reason, code, NULL, 0);
    else if (quic->failure == NGTCP2_ERR_CRYPTO)
        ngtcp2_ccerr_set_tls_alert(&reason, ngtcp2_conn_get_tls_alert(quic->conn), NULL, 0);
    else
        ngtcp2_ccerr_set_liberr(&reason, quic->failure, NULL, 0);
    char room[QUIC_DATAGRAM_BYTES];
    ngtcp2_ssize length = ngtcp2_conn_write_connection_close(
        quic->conn, NULL, NULL, (uint8_t *)room, sizeof room, &reason, (ngtcp2_tstamp)quic->now_ns);
    Transport *transport = quic->spec.io->transport;
    if (length > 0)
        transport->send_train(transport, quic->spec.socket,
                              (Train){.bytes = {room, (size_t)length}, .each_bytes = sizeof room});
}

void quic_close(Quic *quic, uint64_t code, int64_t now_ns)
{
    quic_time(quic, now_ns);
    if (quic->speaks_quic && quic->failure != NGTCP2_ERR_DRAINING &&
        quic->failure != NGTCP2_ERR_IDLE_CLOSE)
        say_farewell(quic, code);
    ngtcp2_conn_del(quic->conn);
    if (quic->session)
        gnutls_deinit(quic->session);
    quic_streams_free(quic);
    buffer_free(&quic->refused);
    free(quic);
}

static Cause blame(const Quic *quic, Cause cause, const char *words)
{
    error_format(quic->spec.detail, "%s", words);
    return cause;
}

QuicCloseCode quic_close_code(const Quic *quic)
{
    ngtcp2_ccerr reason = quic_close_reason(quic->conn);
    return (QuicCloseCode){reason.error_code, reason.type != NGTCP2_CCERR_TYPE_APPLICATION};
}

static Cause blame_servers_close(const Quic *quic)
{
    if (quic->was_reset)
        return blame(quic, CAUSE_RESET, "the server no longer knows the connection");
    ngtcp2_ccerr reason = quic_close_reason(quic->conn);
    bool is_quics = quic_close_code(quic).is_quics;
    if (is_quics && reason.error_code >> 8 == NGTCP2_CRYPTO_ERROR >> 8) {
        int alert = (int)(reason.error_code & 0xff);
        error_format(quic->spec.detail, "%d, %s", alert, tls_facts_alert(alert));
        return alert == GNUTLS_A_NO_APPLICATION_PROTOCOL ? CAUSE_NOT_HTTP3 : CAUSE_TLS_ALERT;
    }
    Span phrase = {(const char *)reason.reason, reason.reasonlen};
    error_format(quic->spec.detail, "with %s's code 0x%" PRIx64 "%s%.*s",
                 is_quics ? "QUIC" : "HTTP/3", reason.error_code, phrase.length ? ": " : "",
                 SPAN_ARGS(phrase));
    return is_quics && reason.error_code == NGTCP2_CONNECTION_REFUSED ? CAUSE_REFUSED
                                                                      : CAUSE_CLOSED;
}

Cause quic_fail(Quic *quic, int code)
{
    quic->failure = code;
    if (quic->certificate_fault)
        return blame(quic, CAUSE_CERTIFICATE, quic->certificate_fault);
    switch (code) {
    case NGTCP2_ERR_DRAINING:
        return blame_servers_close(quic);
    case NGTCP2_ERR_IDLE_CLOSE:
        return blame(quic, CAUSE_TIMEOUT, "the server was silent for all of its idle timeout");
    case NGTCP2_ERR_RECV_VERSION_NEGOTIATION:
        return blame(quic, CAUSE_NOT_HTTP3, "it does not have version 1 of QUIC");
    case NGTCP2_ERR_CRYPTO: {
        int alert = ngtcp2_conn_get_tls_alert(quic->conn);
        Cause cause =
            alert == GNUTLS_A_NO_APPLICATION_PROTOCOL ? CAUSE_NOT_HTTP3 : CAUSE_TLS_HANDSHAKE;
        return blame(quic, cause, tls_facts_alert(alert));
    }
    default:
        error_format(quic->spec.detail, "it breaks a rule of QUIC: %s", ngtcp2_strerror(code));
        return CAUSE_MALFORMED;
    }
}

/* Datagrams and time. */

/* We set no idle timeout of our own, and ping in time to stay within the server's. */
static void keep_alive(Quic *quic)
{
    ngtcp2_duration idle_ns = ngtcp2_conn_get_remote_transport_params(quic->conn)->max_idle_timeout;
    if (idle_ns)
        ngtcp2_conn_set_keep_alive_timeout(quic->conn, idle_ns / 2);
}

Cause quic_receive(Quic *quic, Span datagram, int64_t arrival_ns)
{
    quic->was_answered = true;
    int code = ngtcp2_conn_read_pkt(quic->conn, &PATH, NULL, (const uint8_t *)datagram.data,
                                    datagram.length, quic_time(quic, arrival_ns));
    if (code)
        return quic_fail(quic, code);
    quic->write_due_ns = min_ns(quic->write_due_ns, quic->now_ns + IDLE_ACK_DELAY_NS);
    if (!quic->is_ready && ngtcp2_conn_get_handshake_completed(quic->conn)) {
        Cause cause = quic_handshake_finish(quic);
        if (cause)
            return cause;
        keep_alive(quic);
    }
    quic_handshake_tidy(quic);
    return CAUSE_NONE;
}

Cause quic_flush(Quic *quic, bool is_idle, int64_t now_ns)
{
    quic_time(quic, now_ns);
    quic_streams_number(quic);
    if (quic->is_ready && list_is_empty(&quic->sending) && quic->write_due_ns > quic->now_ns) {
        /* A server with a response to finish may be waiting for our acknowledgement. */
        if (!is_idle && quic->write_due_ns != NEVER_NS)
            quic->write_due_ns = quic->now_ns;
        return CAUSE_NONE;
    }
    Cause cause = quic_output_write(quic);
    quic->write_due_ns = quic->refused.length ? quic->now_ns + FULL_SOCKET_RETRY_NS : NEVER_NS;
    return cause;
}

static int64_t give_up_ns(const Quic *quic)
{
    return quic->is_ready       ? NEVER_NS
           : quic->was_answered ? quic->spec.ready_by_ns
                                : quic->spec.answer_by_ns;
}

int64_t quic_wake_ns(const Quic *quic)
{
    /* While a write is owed, ngtcp2's timer says only that: it would acknowledge at once. */
    if (quic->write_due_ns != NEVER_NS)
        return min_ns(quic->write_due_ns, give_up_ns(quic));
    int64_t expiry_ns = (int64_t)min_u64(ngtcp2_conn_get_expiry(quic->conn), NEVER_NS);
    return min_ns(max_ns(expiry_ns, quic->now_ns + 1), give_up_ns(quic));
}

Cause quic_wake(Quic *quic, int64_t now_ns)
{
    if (now_ns >= give_up_ns(quic)) {
        if (!quic->was_answered)
            return blame(quic, CAUSE_NO_UDP, "nothing came back in time");
        return quic->speaks_quic
                   ? blame(quic, CAUSE_CONNECT_TIMEOUT, "")
                   : blame(quic, CAUSE_NOT_HTTP3, "what came back began no handshake");
    }
    int code = ngtcp2_conn_handle_expiry(quic->conn, quic_time(quic, now_ns));
    quic->write_due_ns = quic->now_ns;
    return code ? quic_fail(quic, code) : CAUSE_NONE;
}

bool quic_is_ready(const Quic *quic)
{
    return quic->is_ready;
}

uint64_t quic_stream_limit(const Quic *quic)
{
    return ngtcp2_conn_get_remote_transport_params(quic->conn)->initial_max_streams_bidi;
}
