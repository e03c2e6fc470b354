/* The certificate and key that one side shows to the other. */
#pragma once

#include <openssl/ssl.h>

#include "base/error.h"

/* Reads PEM files. Without `key_file` the key is in the certificate's. Never asks for a password.
 */
bool tls_identity_load(SSL_CTX *ssl, const char *cert_file, const char *key_file, Error *error);

/* Makes a self-signed P-256 certificate for localhost, 127.0.0.1 and ::1, in memory alone. */
bool tls_identity_make(SSL_CTX *ssl, Error *error);
