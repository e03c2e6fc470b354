/* AES-GCM from a library: intel-ipsec-mb where it was found, and OpenSSL. */
#pragma once

#include "base/span.h"

enum { AEAD_NONCE_BYTES = 12, AEAD_TAG_BYTES = 16 };

typedef enum { AEAD_EVP, AEAD_IPSEC_MB } AeadLibrary;

/* A key, expanded, for one thread at a time. */
typedef struct Aead Aead;

/* Whether this build, this processor and the version that is installed allow the library. */
bool aead_is_available(AeadLibrary library);

/* The key has 16 or 32 bytes, and the library is available. */
Aead *aead_new(AeadLibrary library, Span key);

/* Wipes the key. Harmless on NULL. */
void aead_free(Aead *aead);

/* Encrypts the pieces as one text to `out`, and adds the tag. A lone piece may lie at `out`. */
void aead_seal(Aead *aead, const uint8_t *nonce, Span associated, const Span *pieces, size_t count,
               uint8_t *out);

/* Decrypts `text` to `out`, where it may lie. False, and `out` is void, unless its tag follows it.
 */
bool aead_open(Aead *aead, const uint8_t *nonce, Span associated, Span text, uint8_t *out);

/*
 * TLS 1.3's HKDF-Expand-Label with an empty context (RFC 8446, 7.1), which makes keys of a secret.
 * The secret has 32 bytes for AES-128, and 48 for AES-256.
 */
void aead_expand_label(Span secret, const char *label, uint8_t *out, size_t length);
