#include "net/tls_identity.h"

#include <openssl/err.h>
#include <openssl/x509v3.h>

#include "base/memory.h"
#include "net/tls_context.h"

enum { DAY_S = 24 * 60 * 60 };

static int refuse_password(char *password, int size, int writing, void *asked)
{
    (void)password, (void)size, (void)writing;
    if (asked)
        *(bool *)asked = true;
    return -1;
}

static bool load_key(SSL_CTX *ssl, const char *cert_file, const char *key_file, Error *error)
{
    BIO *file = BIO_new_file(key_file, "r");
    if (!file)
        return error_set(error, "cannot read the key %s: %s", key_file, tls_take_reason());
    bool locked = false;
    EVP_PKEY *key = PEM_read_bio_PrivateKey(file, NULL, refuse_password, &locked);
    bool fits = key && SSL_CTX_use_PrivateKey(ssl, key) == 1 && SSL_CTX_check_private_key(ssl) == 1;
    if (locked)
        error_format(error, "the key in %s needs a password: decrypt it first, with openssl pkey",
                     key_file);
    else if (!key)
        error_format(error, "%s holds no private key in PEM form", key_file);
    else if (!fits)
        error_format(error, "the key in %s does not belong to the certificate in %s", key_file,
                     cert_file);
    EVP_PKEY_free(key);
    BIO_free(file);
    ERR_clear_error();
    return fits;
}

bool tls_identity_load(SSL_CTX *ssl, const char *cert_file, const char *key_file, Error *error)
{
    if (!cert_file)
        return error_set(error, "the key %s needs its certificate", key_file);
    SSL_CTX_set_default_passwd_cb(ssl, refuse_password);
    if (SSL_CTX_use_certificate_chain_file(ssl, cert_file) != 1)
        return error_set(error, "cannot use the certificate %s: %s", cert_file, tls_take_reason());
    return load_key(ssl, cert_file, key_file ? key_file : cert_file, error);
}

static bool add_extension(X509 *certificate, int name, const char *value)
{
    X509_EXTENSION *extension = X509V3_EXT_conf_nid(NULL, NULL, name, value);
    bool added = extension && X509_add_ext(certificate, extension, -1);
    X509_EXTENSION_free(extension);
    return added;
}

/* Browsers refuse two certificates with one issuer and one serial number. */
static bool set_random_serial(X509 *certificate)
{
    BIGNUM *serial = memory_checked(BN_new());
    bool set = BN_rand(serial, 127, BN_RAND_TOP_ONE, BN_RAND_BOTTOM_ANY) &&
               BN_to_ASN1_INTEGER(serial, X509_get_serialNumber(certificate));
    BN_free(serial);
    return set;
}

static bool fill_and_sign(X509 *certificate, EVP_PKEY *key)
{
    X509_NAME *name = X509_get_subject_name(certificate);
    return X509_set_version(certificate, X509_VERSION_3) && set_random_serial(certificate) &&
           X509_gmtime_adj(X509_getm_notBefore(certificate), -DAY_S) &&
           X509_gmtime_adj(X509_getm_notAfter(certificate), 365L * DAY_S) &&
           X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_ASC, (const uint8_t *)"localhost", -1,
                                      -1, 0) &&
           X509_set_issuer_name(certificate, name) && X509_set_pubkey(certificate, key) &&
           add_extension(certificate, NID_subject_alt_name, "DNS:localhost,IP:127.0.0.1,IP:::1") &&
           add_extension(certificate, NID_ext_key_usage, "serverAuth") &&
           X509_sign(certificate, key, EVP_sha256());
}

bool tls_identity_make(SSL_CTX *ssl, Error *error)
{
    EVP_PKEY *key = EVP_EC_gen("P-256");
    X509 *certificate = memory_checked(X509_new());
    bool made = key && fill_and_sign(certificate, key) &&
                SSL_CTX_use_cert_and_key(ssl, certificate, key, NULL, 1) == 1;
    X509_free(certificate);
    EVP_PKEY_free(key);
    return made || error_set(error, "cannot make a certificate: %s", tls_take_reason());
}
