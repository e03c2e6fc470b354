/*
 * The keys of QUIC's packets (RFC 9001, 5 and 6). Requests and responses under AES-GCM go through
 * aead.h, which is the faster. The handshake, and any other cipher, are left to ngtcp2 and GnuTLS.
 */
#pragma once

#include "net/aead.h"
#include "net/quic_versions.h"

/* Sets the callbacks that use and free keys of both kinds, except `encrypt` and `update_key`. */
void quic_keys_attach(ngtcp2_callbacks *callbacks);

/* Gives ngtcp2 a key of ours, for packets that it reads or for those that it writes. */
bool quic_keys_install(ngtcp2_conn *conn, AeadLibrary library, Span secret, bool is_for_reading);

/* Makes the key that follows the one with this secret, and gives its secret and IV too. */
ngtcp2_crypto_aead_ctx quic_keys_next(AeadLibrary library, Span secret, uint8_t *next_secret,
                                      uint8_t *iv);

/* An ngtcp2_encrypt. */
int quic_keys_seal(uint8_t *out, const ngtcp2_crypto_aead *cipher,
                   const ngtcp2_crypto_aead_ctx *context, const uint8_t *text, size_t text_bytes,
                   const uint8_t *nonce, size_t nonce_bytes, const uint8_t *header,
                   size_t header_bytes);
