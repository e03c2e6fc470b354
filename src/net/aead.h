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

/* Decrypts `length` bytes in place. False, and they are not to be used, unless the tag follows. */
bool aead_open(Aead *aead, const uint8_t *nonce, Span associated, uint8_t *text, size_t length);
