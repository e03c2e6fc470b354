/* TLS settings, shared by every thread's connections. link.h moves the bytes. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

typedef struct TlsContext TlsContext;

/* Who seals and opens records after the handshake. */
typedef enum {
    TLS_RECORDS_AUTO,     /* the fastest of these that can do all that the settings ask */
    TLS_RECORDS_IPSEC_MB, /* our TLS 1.3 record layer, with intel-ipsec-mb's AES-GCM */
    TLS_RECORDS_EVP,      /* our TLS 1.3 record layer, with OpenSSL's AES-GCM */
    TLS_RECORDS_LIBSSL,   /* OpenSSL throughout; always so for other versions and ciphers, and
                             resuming */
} TlsRecords;

typedef enum { TLS_VERSION_ANY, TLS_VERSION_1_2, TLS_VERSION_1_3 } TlsVersion;

/* Strings may be NULL, except `host` and `alpn`, and are not kept. */
typedef struct {
    const char
        *host; /* verified, and sent as SNI unless it is an IP address; no brackets or port */
    const char *alpn; /* the one protocol to offer: "http/1.1", "h2", or over QUIC "h3" */
    bool insecure;
    const char *ca_file;
    const char *cert_file, *key_file; /* the key may be in the certificate's file */
    TlsVersion version;
    const char *ciphers; /* OpenSSL's names, joined by colons; TLS 1.3's and 1.2's may mix */
    bool resume;         /* new connections resume an earlier session */
    TlsRecords records;
} TlsClientSettings;

typedef struct {
    const char *cert_file,
        *key_file; /* NULL: make a certificate for localhost, 127.0.0.1 and ::1 */
    TlsRecords records;
} TlsServerSettings;

/* What a handshake agreed on. */
typedef struct {
    char version[16]; /* "TLSv1.3"; empty when there was no handshake */
    char cipher[64];
    char records[16];                            /* "ipsec-mb", "evp", "libssl" or "gnutls" */
    char alpn[16];                               /* empty when the peer chose none */
    char subject[128], issuer[128], expires[32]; /* of the peer's certificate */
    bool resumed;                                /* this handshake or any later one */
} TlsFacts;

/* NULL with an error that names the file or setting. */
TlsContext *tls_client_new(const TlsClientSettings *settings, Error *error);
TlsContext *tls_server_new(const TlsServerSettings *settings, Error *error);
void tls_free(TlsContext *context);

/* The ciphers that a client offers, in order, joined by colons. Owned by the context. */
const char *tls_cipher_offer(const TlsContext *context);
