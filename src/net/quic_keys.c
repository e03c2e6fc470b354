#include "net/quic_keys.h"

#include <openssl/evp.h>
#include <stdlib.h>

#include "base/memory.h"

enum { KEY_MAX_BYTES = 32 };

typedef struct {
    Aead *aead; /* made at first use: ngtcp2 asks early for keys that most connections never need */
    AeadLibrary library;
    size_t length;
    uint8_t bytes[KEY_MAX_BYTES];
} Key;

/* ngtcp2 keeps one pointer for a key. Ours are told from GnuTLS's by being odd. */
static void *handle_of(void *own)
{
    return (char *)own + 1;
}

static void *own_of(void *handle)
{
    return (uintptr_t)handle & 1 ? (char *)handle - 1 : NULL;
}

static Span span_at(const uint8_t *bytes, size_t length)
{
    return (Span){(const char *)bytes, length};
}

static size_t key_bytes_for(Span secret)
{
    return secret.length == 32 ? 16 : 32;
}

static ngtcp2_crypto_aead_ctx make_key(AeadLibrary library, Span secret, uint8_t *iv)
{
    Key *key = memory_new(1, sizeof *key);
    *key = (Key){.library = library, .length = key_bytes_for(secret)};
    aead_expand_label(secret, "quic key", key->bytes, key->length);
    aead_expand_label(secret, "quic iv", iv, AEAD_NONCE_BYTES);
    return (ngtcp2_crypto_aead_ctx){handle_of(key)};
}

static Aead *aead_of(Key *key)
{
    if (!key->aead)
        key->aead = aead_new(key->library, span_at(key->bytes, key->length));
    return key->aead;
}

static void free_key(ngtcp2_conn *conn, ngtcp2_crypto_aead_ctx *context, void *user)
{
    Key *key = own_of(context->native_handle);
    if (!key) {
        ngtcp2_crypto_delete_crypto_aead_ctx_cb(conn, context, user);
        return;
    }
    aead_free(key->aead);
    explicit_bzero(key, sizeof *key);
    free(key);
}

/* NOLINTNEXTLINE(readability-function-size): ngtcp2 chooses the parameters */
int quic_keys_seal(uint8_t *out, const ngtcp2_crypto_aead *cipher,
                   const ngtcp2_crypto_aead_ctx *context, const uint8_t *text, size_t text_bytes,
                   const uint8_t *nonce, size_t nonce_bytes, const uint8_t *header,
                   size_t header_bytes)
{
    Key *key = own_of(context->native_handle);
    if (!key)
        return ngtcp2_crypto_encrypt_cb(out, cipher, context, text, text_bytes, nonce, nonce_bytes,
                                        header, header_bytes);
    Span piece = span_at(text, text_bytes);
    aead_seal(aead_of(key), nonce, span_at(header, header_bytes), &piece, 1, out);
    return 0;
}

/* NOLINTNEXTLINE(readability-function-size): ngtcp2 chooses the parameters */
static int open_packet(uint8_t *out, const ngtcp2_crypto_aead *cipher,
                       const ngtcp2_crypto_aead_ctx *context, const uint8_t *sealed,
                       size_t sealed_bytes, const uint8_t *nonce, size_t nonce_bytes,
                       const uint8_t *header, size_t header_bytes)
{
    Key *key = own_of(context->native_handle);
    if (!key)
        return ngtcp2_crypto_decrypt_cb(out, cipher, context, sealed, sealed_bytes, nonce,
                                        nonce_bytes, header, header_bytes);
    bool is_genuine = sealed_bytes >= AEAD_TAG_BYTES &&
                      aead_open(aead_of(key), nonce, span_at(header, header_bytes),
                                span_at(sealed, sealed_bytes - AEAD_TAG_BYTES), out);
    return is_genuine ? 0 : NGTCP2_ERR_DECRYPT;
}

/* A packet's header is masked with one block of AES, of a sample of its sealed text. */

static ngtcp2_crypto_cipher_ctx make_masker(Span secret)
{
    uint8_t key[KEY_MAX_BYTES];
    size_t length = key_bytes_for(secret);
    aead_expand_label(secret, "quic hp", key, length);
    EVP_CIPHER_CTX *masker = memory_checked(EVP_CIPHER_CTX_new());
    if (EVP_EncryptInit_ex2(masker, length == 16 ? EVP_aes_128_ecb() : EVP_aes_256_ecb(), key, NULL,
                            NULL) != 1)
        abort(); /* only a broken OpenSSL lacks AES */
    explicit_bzero(key, sizeof key);
    return (ngtcp2_crypto_cipher_ctx){handle_of(masker)};
}

static int make_mask(uint8_t *mask, const ngtcp2_crypto_cipher *cipher,
                     const ngtcp2_crypto_cipher_ctx *context, const uint8_t *sample)
{
    EVP_CIPHER_CTX *masker = own_of(context->native_handle);
    if (!masker)
        return ngtcp2_crypto_hp_mask_cb(mask, cipher, context, sample);
    uint8_t block[NGTCP2_HP_SAMPLELEN];
    if (EVP_Cipher(masker, block, sample, sizeof block) <= 0)
        return NGTCP2_ERR_CALLBACK_FAILURE;
    memcpy(mask, block, NGTCP2_HP_MASKLEN);
    return 0;
}

static void free_masker(ngtcp2_conn *conn, ngtcp2_crypto_cipher_ctx *context, void *user)
{
    EVP_CIPHER_CTX *masker = own_of(context->native_handle);
    if (masker)
        EVP_CIPHER_CTX_free(masker);
    else
        ngtcp2_crypto_delete_crypto_cipher_ctx_cb(conn, context, user);
}

bool quic_keys_install(ngtcp2_conn *conn, AeadLibrary library, Span secret, bool is_for_reading)
{
    uint8_t iv[AEAD_NONCE_BYTES];
    ngtcp2_crypto_aead_ctx key = make_key(library, secret, iv);
    ngtcp2_crypto_cipher_ctx masker = make_masker(secret);
    if ((is_for_reading ? ngtcp2_conn_install_rx_key : ngtcp2_conn_install_tx_key)(
            conn, (const uint8_t *)secret.data, secret.length, &key, iv, sizeof iv, &masker) == 0)
        return true;
    free_key(conn, &key, NULL);
    free_masker(conn, &masker, NULL);
    return false;
}

ngtcp2_crypto_aead_ctx quic_keys_next(AeadLibrary library, Span secret, uint8_t *next_secret,
                                      uint8_t *iv)
{
    aead_expand_label(secret, "quic ku", next_secret, secret.length);
    return make_key(library, span_at(next_secret, secret.length), iv);
}

void quic_keys_attach(ngtcp2_callbacks *callbacks)
{
    callbacks->decrypt = open_packet;
    callbacks->hp_mask = make_mask;
    callbacks->delete_crypto_aead_ctx = free_key;
    callbacks->delete_crypto_cipher_ctx = free_masker;
}
