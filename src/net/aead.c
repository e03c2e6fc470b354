#include "net/aead.h"

#include <openssl/core_names.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/kdf.h>
#include <pthread.h>
#include <stdlib.h>

#include "base/memory.h"

#ifdef TACTUS_HAVE_IPSEC_MB
#include <intel-ipsec-mb.h>

/* The code for one key size that suits this processor. */
typedef struct {
    aes_gcm_pre_t expand;
    aes_gcm_enc_dec_t seal, open;
    aes_gcm_init_t begin;
    aes_gcm_enc_dec_update_t add;
    aes_gcm_enc_dec_finalize_t finish;
} Gcm;
#endif

struct Aead {
    EVP_CIPHER_CTX *evp; /* NULL with intel-ipsec-mb */
#ifdef TACTUS_HAVE_IPSEC_MB
    const Gcm *gcm;
    struct gcm_key_data *key;
#endif
};

static const uint8_t *bytes_of(Span span)
{
    return (const uint8_t *)span.data;
}

#ifdef TACTUS_HAVE_IPSEC_MB

enum { KEY_ALIGNMENT = 64, KEY_ROOM_BYTES = (sizeof(struct gcm_key_data) + 63) / 64 * 64 };

static Gcm gcm_128, gcm_256;

/* The manager is large and AES-GCM needs none of its state, so only its choice of code is kept. */
static void choose_gcm(void)
{
    /* Its structures change between versions under one soname: 1.4's key is larger than 1.3's. */
    if (imb_get_version() != IMB_VERSION_NUM)
        return;
    /* IMB_CPUFLAGS_SSE, which the library names only from 1.3 on. */
    const uint64_t needed =
        IMB_FEATURE_SSE4_2 | IMB_FEATURE_CMOV | IMB_FEATURE_AESNI | IMB_FEATURE_PCLMULQDQ;
    IMB_MGR *all = memory_checked(alloc_mb_mgr(0));
    if ((all->features & needed) == needed) {
        init_mb_mgr_auto(all, NULL);
        gcm_128 = (Gcm){all->gcm128_pre,  all->gcm128_enc,        all->gcm128_dec,
                        all->gcm128_init, all->gcm128_enc_update, all->gcm128_enc_finalize};
        gcm_256 = (Gcm){all->gcm256_pre,  all->gcm256_enc,        all->gcm256_dec,
                        all->gcm256_init, all->gcm256_enc_update, all->gcm256_enc_finalize};
    }
    free_mb_mgr(all);
}

static bool ipsec_is_available(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, choose_gcm);
    return gcm_128.seal != NULL;
}

static void ipsec_set_key(Aead *aead, Span key)
{
    aead->gcm = key.length == 16 ? &gcm_128 : &gcm_256;
    aead->key = memory_checked(aligned_alloc(KEY_ALIGNMENT, KEY_ROOM_BYTES));
    aead->gcm->expand(key.data, aead->key);
}

static void ipsec_seal(Aead *aead, const uint8_t *nonce, Span associated, const Span *pieces,
                       size_t count, uint8_t *out)
{
    struct gcm_context_data state;
    if (count == 1) {
        aead->gcm->seal(aead->key, &state, out, bytes_of(*pieces), pieces->length, nonce,
                        bytes_of(associated), associated.length, out + pieces->length,
                        AEAD_TAG_BYTES);
        return;
    }
    aead->gcm->begin(aead->key, &state, nonce, bytes_of(associated), associated.length);
    for (size_t i = 0; i < count; out += pieces[i++].length)
        aead->gcm->add(aead->key, &state, out, bytes_of(pieces[i]), pieces[i].length);
    aead->gcm->finish(aead->key, &state, out, AEAD_TAG_BYTES);
}

static bool ipsec_open(Aead *aead, const uint8_t *nonce, Span associated, Span text, uint8_t *out)
{
    struct gcm_context_data state;
    uint8_t tag[AEAD_TAG_BYTES];
    aead->gcm->open(aead->key, &state, out, bytes_of(text), text.length, nonce,
                    bytes_of(associated), associated.length, tag, sizeof tag);
    return CRYPTO_memcmp(tag, text.data + text.length, sizeof tag) == 0;
}

#endif

/* With a key set, these calls fail only if OpenSSL is broken; going on could send plain text. */
static void must(int succeeded)
{
    if (succeeded != 1)
        abort();
}

static void evp_begin(Aead *aead, const uint8_t *nonce, Span associated, bool seals)
{
    must(EVP_CipherInit_ex2(aead->evp, NULL, NULL, nonce, seals, NULL));
    must(
        EVP_CipherUpdate(aead->evp, NULL, &(int){0}, bytes_of(associated), (int)associated.length));
}

static void evp_seal(Aead *aead, const uint8_t *nonce, Span associated, const Span *pieces,
                     size_t count, uint8_t *out)
{
    evp_begin(aead, nonce, associated, true);
    for (size_t i = 0; i < count; out += pieces[i++].length)
        must(EVP_CipherUpdate(aead->evp, out, &(int){0}, bytes_of(pieces[i]),
                              (int)pieces[i].length));
    must(EVP_CipherFinal_ex(aead->evp, out, &(int){0}));
    must(EVP_CIPHER_CTX_ctrl(aead->evp, EVP_CTRL_AEAD_GET_TAG, AEAD_TAG_BYTES, out));
}

static bool evp_open(Aead *aead, const uint8_t *nonce, Span associated, Span text, uint8_t *out)
{
    evp_begin(aead, nonce, associated, false);
    must(EVP_CipherUpdate(aead->evp, out, &(int){0}, bytes_of(text), (int)text.length));
    must(EVP_CIPHER_CTX_ctrl(aead->evp, EVP_CTRL_AEAD_SET_TAG, AEAD_TAG_BYTES,
                             (char *)text.data + text.length));
    return EVP_CipherFinal_ex(aead->evp, out + text.length, &(int){0}) == 1;
}

bool aead_is_available(AeadLibrary library)
{
#ifdef TACTUS_HAVE_IPSEC_MB
    if (library == AEAD_IPSEC_MB)
        return ipsec_is_available();
#endif
    return library == AEAD_EVP;
}

Aead *aead_new(AeadLibrary library, Span key)
{
    must(aead_is_available(library));
    Aead *aead = memory_new(1, sizeof *aead);
#ifdef TACTUS_HAVE_IPSEC_MB
    if (library == AEAD_IPSEC_MB) {
        ipsec_set_key(aead, key);
        return aead;
    }
#endif
    aead->evp = memory_checked(EVP_CIPHER_CTX_new());
    must(EVP_CipherInit_ex2(aead->evp, key.length == 16 ? EVP_aes_128_gcm() : EVP_aes_256_gcm(),
                            bytes_of(key), NULL, 1, NULL));
    return aead;
}

void aead_free(Aead *aead)
{
    if (!aead)
        return;
#ifdef TACTUS_HAVE_IPSEC_MB
    if (aead->key)
        explicit_bzero(aead->key, KEY_ROOM_BYTES);
    free(aead->key);
#endif
    EVP_CIPHER_CTX_free(aead->evp);
    free(aead);
}

void aead_seal(Aead *aead, const uint8_t *nonce, Span associated, const Span *pieces, size_t count,
               uint8_t *out)
{
#ifdef TACTUS_HAVE_IPSEC_MB
    if (aead->key) {
        ipsec_seal(aead, nonce, associated, pieces, count, out);
        return;
    }
#endif
    evp_seal(aead, nonce, associated, pieces, count, out);
}

bool aead_open(Aead *aead, const uint8_t *nonce, Span associated, Span text, uint8_t *out)
{
#ifdef TACTUS_HAVE_IPSEC_MB
    if (aead->key)
        return ipsec_open(aead, nonce, associated, text, out);
#endif
    return evp_open(aead, nonce, associated, text, out);
}

void aead_expand_label(Span secret, const char *label, uint8_t *out, size_t length)
{
    OSSL_PARAM settings[] = {
        OSSL_PARAM_construct_utf8_string(OSSL_KDF_PARAM_MODE, "EXPAND_ONLY", 0),
        OSSL_PARAM_construct_utf8_string(OSSL_KDF_PARAM_DIGEST,
                                         secret.length == 32 ? "SHA256" : "SHA384", 0),
        OSSL_PARAM_construct_octet_string(OSSL_KDF_PARAM_KEY, (char *)secret.data, secret.length),
        OSSL_PARAM_construct_octet_string(OSSL_KDF_PARAM_PREFIX, "tls13 ", 6),
        OSSL_PARAM_construct_octet_string(OSSL_KDF_PARAM_LABEL, (char *)label, strlen(label)),
        OSSL_PARAM_END};
    EVP_KDF *kdf = memory_checked(EVP_KDF_fetch(NULL, OSSL_KDF_NAME_TLS1_3_KDF, NULL));
    EVP_KDF_CTX *context = memory_checked(EVP_KDF_CTX_new(kdf));
    if (EVP_KDF_derive(context, out, length, settings) != 1)
        abort(); /* the handshake has just used the same function */
    EVP_KDF_CTX_free(context);
    EVP_KDF_free(kdf);
}
