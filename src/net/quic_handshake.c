/*
 * QUIC's TLS. GnuTLS makes the handshake, since OpenSSL 3.0 cannot, but OpenSSL still judges the
 * server's certificate. So the same certificates pass as over TCP, and the rest get the same words.
 */
#include <openssl/err.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"
#include "net/link_io.h"
#include "net/quic_keys.h"
#include "net/quic_offer.h"
#include "net/quic_state.h"
#include "net/tls_context.h"
#include "net/tls_facts.h"
#include "net/tls_tickets.h"

#define PRIORITIES                                                                                 \
    "NORMAL:%DISABLE_TLS13_COMPAT_MODE:-VERS-ALL:+VERS-TLS1.3:-GROUP-ALL:+GROUP-X25519:"           \
    "+GROUP-SECP256R1:+GROUP-SECP384R1:+GROUP-SECP521R1:-CIPHER-ALL"

/* The ciphers that QUIC allows (RFC 9001, 5.3). */
static const struct {
    const char *name;
    gnutls_cipher_algorithm_t cipher;
} CIPHERS[] = {{"TLS_AES_128_GCM_SHA256", GNUTLS_CIPHER_AES_128_GCM},
               {"TLS_AES_256_GCM_SHA384", GNUTLS_CIPHER_AES_256_GCM},
               {"TLS_CHACHA20_POLY1305_SHA256", GNUTLS_CIPHER_CHACHA20_POLY1305},
               {"TLS_AES_128_CCM_SHA256", GNUTLS_CIPHER_AES_128_CCM}};

struct QuicOffer {
    gnutls_certificate_credentials_t credentials;
    gnutls_priority_t priorities;
    bool is_insecure;
};

/* The offer. */

static bool set_priorities(QuicOffer *offer, Span names, Error *error)
{
    Buffer text = {0};
    buffer_append(&text, SPAN(PRIORITIES));
    bool ok = true;
    while (ok && names.length) {
        Span name = span_cut(&names, ':');
        size_t i = 0;
        while (i < COUNT_OF(CIPHERS) && !span_equal(name, span_of(CIPHERS[i].name)))
            i++;
        if (i < COUNT_OF(CIPHERS))
            buffer_printf(&text, ":+%s", gnutls_cipher_get_name(CIPHERS[i].cipher));
        else
            ok = error_set(error, "the cipher %.*s cannot be used with --http3", SPAN_ARGS(name));
    }
    int code = ok ? gnutls_priority_init(&offer->priorities, buffer_text(&text), NULL) : 0;
    buffer_free(&text);
    return ok && (code >= 0 || error_set(error, "cannot use those ciphers with --http3: %s",
                                         gnutls_strerror(code)));
}

static bool set_identity(QuicOffer *offer, const TlsClientSettings *settings, Error *error)
{
    if (!settings->cert_file)
        return true;
    const char *key_file = settings->key_file ? settings->key_file : settings->cert_file;
    int code = gnutls_certificate_set_x509_key_file(offer->credentials, settings->cert_file,
                                                    key_file, GNUTLS_X509_FMT_PEM);
    return code >= 0 || error_set(error, "cannot use the certificate %s with --http3: %s",
                                  settings->cert_file, gnutls_strerror(code));
}

/* A ticket is a gnutls_datum_t with its bytes behind it. */
static void *copy_ticket(void *original)
{
    const gnutls_datum_t *ticket = original;
    gnutls_datum_t *copy = memory_new(1, sizeof *copy + ticket->size);
    *copy = (gnutls_datum_t){memcpy(copy + 1, ticket->data, ticket->size), ticket->size};
    return copy;
}

QuicOffer *quic_offer_new(TlsContext *context, const TlsClientSettings *settings, Error *error)
{
    QuicOffer *offer = memory_new(1, sizeof *offer);
    offer->is_insecure = settings->insecure;
    gnutls_certificate_allocate_credentials(&offer->credentials);
    memory_checked(offer->credentials);
    if (settings->resume)
        context->tickets = tls_tickets_new(copy_ticket, free);
    if (set_priorities(offer, buffer_span(&context->cipher_offer), error) &&
        set_identity(offer, settings, error))
        return offer;
    quic_offer_free(offer);
    return NULL;
}

void quic_offer_free(QuicOffer *offer)
{
    if (!offer)
        return;
    gnutls_certificate_free_credentials(offer->credentials);
    if (offer->priorities)
        gnutls_priority_deinit(offer->priorities);
    free(offer);
}

/* GnuTLS's callbacks. */

static Quic *quic_of(gnutls_session_t session)
{
    return ((ngtcp2_crypto_conn_ref *)gnutls_session_get_ptr(session))->user_data;
}

static ngtcp2_conn *conn_of(ngtcp2_crypto_conn_ref *reference)
{
    return ((Quic *)reference->user_data)->conn;
}

/* The server's certificates, its own first. NULL if it sent none, or one that cannot be read. */
static STACK_OF(X509) * read_chain(gnutls_session_t session)
{
    unsigned count = 0;
    const gnutls_datum_t *encoded = gnutls_certificate_get_peers(session, &count);
    STACK_OF(X509) *chain = encoded && count ? memory_checked(sk_X509_new_null()) : NULL;
    for (unsigned i = 0; chain && i < count; i++) {
        const uint8_t *bytes = encoded[i].data;
        X509 *certificate = d2i_X509(NULL, &bytes, encoded[i].size);
        if (!certificate || !sk_X509_push(chain, certificate)) {
            X509_free(certificate);
            sk_X509_pop_free(chain, X509_free);
            chain = NULL;
        }
    }
    return chain;
}

/* Why the chain is not to be trusted, or NULL. These are the steps of OpenSSL's own handshake. */
static const char *judge_chain(SSL_CTX *ssl, STACK_OF(X509) * chain)
{
    X509_STORE_CTX *check = memory_checked(X509_STORE_CTX_new());
    bool is_trusted =
        X509_STORE_CTX_init(check, SSL_CTX_get_cert_store(ssl), sk_X509_value(chain, 0), chain) &&
        X509_STORE_CTX_set_default(check, "ssl_server") &&
        X509_VERIFY_PARAM_set1(X509_STORE_CTX_get0_param(check), SSL_CTX_get0_param(ssl));
    if (is_trusted) {
        X509_VERIFY_PARAM_set_auth_level(X509_STORE_CTX_get0_param(check),
                                         SSL_CTX_get_security_level(ssl));
        is_trusted = X509_verify_cert(check) == 1;
    }
    const char *words = X509_verify_cert_error_string(X509_STORE_CTX_get_error(check));
    X509_STORE_CTX_free(check);
    return is_trusted ? NULL : words;
}

static int check_certificate(gnutls_session_t session)
{
    Quic *quic = quic_of(session);
    STACK_OF(X509) *chain = read_chain(session);
    quic->certificate_fault = chain ? judge_chain(quic->spec.tls->ssl, chain) : "it cannot be read";
    sk_X509_pop_free(chain, X509_free);
    ERR_clear_error();
    return quic->certificate_fault ? GNUTLS_E_CERTIFICATE_ERROR : 0;
}

static AeadLibrary library_of(const Quic *quic)
{
    return quic->spec.tls->records == TLS_RECORDS_IPSEC_MB ? AEAD_IPSEC_MB : AEAD_EVP;
}

static bool install(Quic *quic, ngtcp2_encryption_level level, Span secret, bool is_for_reading)
{
    if (!secret.data)
        return true;
    if (quic->has_own_keys && level == NGTCP2_ENCRYPTION_LEVEL_1RTT)
        return quic_keys_install(quic->conn, library_of(quic), secret, is_for_reading);
    return (is_for_reading ? ngtcp2_crypto_derive_and_install_rx_key
                           : ngtcp2_crypto_derive_and_install_tx_key)(
               quic->conn, NULL, NULL, NULL, level, (const uint8_t *)secret.data, secret.length) ==
           0;
}

static int take_secrets(gnutls_session_t session, gnutls_record_encryption_level_t tls_level,
                        const void *for_reading, const void *for_writing, size_t length)
{
    Quic *quic = quic_of(session);
    gnutls_cipher_algorithm_t cipher = gnutls_cipher_get(session);
    quic->has_own_keys = cipher == GNUTLS_CIPHER_AES_128_GCM || cipher == GNUTLS_CIPHER_AES_256_GCM;
    if (tls_level == GNUTLS_ENCRYPTION_LEVEL_EARLY)
        return 0; /* we send no early data */
    ngtcp2_encryption_level level =
        ngtcp2_crypto_gnutls_from_gnutls_record_encryption_level(tls_level);
    return install(quic, level, (Span){for_reading, length}, true) &&
                   install(quic, level, (Span){for_writing, length}, false)
               ? 0
               : -1;
}

static int keep_ticket(gnutls_session_t session, unsigned type, unsigned when, unsigned is_incoming,
                       const gnutls_datum_t *message)
{
    (void)type, (void)when, (void)is_incoming, (void)message;
    Quic *quic = quic_of(session);
    gnutls_datum_t ticket;
    if (gnutls_session_get_data2(session, &ticket) == 0) {
        tls_tickets_keep(quic->spec.tls->tickets, &ticket);
        gnutls_free(ticket.data);
        quic->has_ticket = true;
    }
    return 0;
}

/* ngtcp2's callbacks. */

/* All that a server may send after the handshake is tickets, so without a session none is missed.
 */
static int take_tls_bytes(ngtcp2_conn *conn, ngtcp2_encryption_level level, uint64_t offset,
                          const uint8_t *bytes, size_t length, void *user)
{
    Quic *quic = user;
    quic->speaks_quic = true;
    return quic->session
               ? ngtcp2_crypto_recv_crypto_data_cb(conn, level, offset, bytes, length, user)
               : 0;
}

/* NOLINTNEXTLINE(readability-function-size): ngtcp2 chooses the parameters */
static int update_keys(ngtcp2_conn *conn, uint8_t *next_in, uint8_t *next_out,
                       ngtcp2_crypto_aead_ctx *key_in, uint8_t *iv_in,
                       ngtcp2_crypto_aead_ctx *key_out, uint8_t *iv_out, const uint8_t *secret_in,
                       const uint8_t *secret_out, size_t length, void *user)
{
    const Quic *quic = user;
    if (!quic->has_own_keys)
        return ngtcp2_crypto_update_key_cb(conn, next_in, next_out, key_in, iv_in, key_out, iv_out,
                                           secret_in, secret_out, length, user);
    AeadLibrary library = library_of(quic);
    *key_in = quic_keys_next(library, (Span){(const char *)secret_in, length}, next_in, iv_in);
    *key_out = quic_keys_next(library, (Span){(const char *)secret_out, length}, next_out, iv_out);
    return 0;
}

void quic_handshake_attach(ngtcp2_callbacks *callbacks)
{
    callbacks->client_initial = ngtcp2_crypto_client_initial_cb;
    callbacks->recv_retry = ngtcp2_crypto_recv_retry_cb;
    callbacks->recv_crypto_data = take_tls_bytes;
    callbacks->update_key = update_keys;
    quic_keys_attach(callbacks);
}

/* A connection's handshake. */

static void offer_ticket(gnutls_session_t session, TlsTickets *tickets)
{
    gnutls_handshake_set_hook_function(session, GNUTLS_HANDSHAKE_NEW_SESSION_TICKET,
                                       GNUTLS_HOOK_POST, keep_ticket);
    gnutls_datum_t *ticket = tls_tickets_take(tickets);
    if (ticket)
        gnutls_session_set_data(session, ticket->data, ticket->size);
    free(ticket);
}

void quic_handshake_begin(Quic *quic)
{
    const TlsContext *tls = quic->spec.tls;
    gnutls_session_t session = NULL;
    gnutls_datum_t alpn = {(uint8_t *)tls->alpn, (unsigned)strlen(tls->alpn)};
    /* As over TCP: one key share, and our certificate whichever issuers the server lists. */
    unsigned flags = GNUTLS_CLIENT | GNUTLS_KEY_SHARE_TOP | GNUTLS_FORCE_CLIENT_CERT |
                     (tls->tickets ? 0 : GNUTLS_NO_TICKETS);
    /* The settings have been checked, so these fail only for lack of memory. */
    bool failed =
        gnutls_init(&session, flags) || gnutls_priority_set(session, tls->quic->priorities) ||
        gnutls_credentials_set(session, GNUTLS_CRD_CERTIFICATE, tls->quic->credentials) ||
        gnutls_alpn_set_protocols(session, &alpn, 1, 0) ||
        (tls->server_name && gnutls_server_name_set(session, GNUTLS_NAME_DNS, tls->server_name,
                                                    strlen(tls->server_name))) ||
        ngtcp2_crypto_gnutls_configure_client_session(session);
    quic->session = memory_checked(failed ? NULL : session);
    quic->reference = (ngtcp2_crypto_conn_ref){conn_of, quic};
    gnutls_session_set_ptr(session, &quic->reference);
    gnutls_handshake_set_secret_function(session, take_secrets);
    gnutls_handshake_set_timeout(session, 0);
    if (!tls->quic->is_insecure)
        gnutls_session_set_verify_function(session, check_certificate);
    if (tls->tickets)
        offer_ticket(session, tls->tickets);
    ngtcp2_conn_set_tls_native_handle(quic->conn, session);
}

static TlsFacts facts_of(const Quic *quic)
{
    const TlsContext *tls = quic->spec.tls;
    TlsFacts facts = {.version = "TLSv1.3"};
    for (size_t i = 0; i < COUNT_OF(CIPHERS); i++)
        if (CIPHERS[i].cipher == gnutls_cipher_get(quic->session))
            snprintf(facts.cipher, sizeof facts.cipher, "%s", CIPHERS[i].name);
    snprintf(facts.records, sizeof facts.records, "%s",
             quic->has_own_keys ? tls_facts_records(tls->records) : "gnutls");
    snprintf(facts.alpn, sizeof facts.alpn, "%s", tls->alpn);
    STACK_OF(X509) *chain = read_chain(quic->session);
    tls_facts_note_certificate(&facts, sk_X509_value(chain, 0));
    sk_X509_pop_free(chain, X509_free);
    ERR_clear_error();
    return facts;
}

Cause quic_handshake_finish(Quic *quic)
{
    gnutls_datum_t chosen;
    if (gnutls_alpn_get_selected_protocol(quic->session, &chosen) != 0 ||
        !span_equal((Span){(const char *)chosen.data, chosen.size},
                    span_of(quic->spec.tls->alpn))) {
        error_format(quic->spec.detail, "the TLS handshake did not choose h3");
        return CAUSE_NOT_HTTP3;
    }
    TlsFacts *facts = &quic->spec.io->tls.facts;
    if (!facts->version[0])
        *facts = facts_of(quic);
    facts->resumed |= gnutls_session_is_resumed(quic->session) != 0;
    quic->is_ready = true;
    return CAUSE_NONE;
}

/* A session is a large part of a connection's memory. */
void quic_handshake_tidy(Quic *quic)
{
    if (!quic->session || !quic->is_ready || (quic->spec.tls->tickets && !quic->has_ticket))
        return;
    gnutls_deinit(quic->session);
    quic->session = NULL;
    ngtcp2_conn_set_tls_native_handle(quic->conn, NULL);
}
