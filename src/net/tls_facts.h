/* Describing a finished handshake. */
#pragma once

#include <openssl/ssl.h>

#include "base/span.h"
#include "net/tls.h"

/* The protocol that the handshake chose, or nothing. */
Span tls_facts_alpn(const SSL *connection);

TlsFacts tls_facts_of(const SSL *connection, TlsRecords records);

/* The parts of that, for a handshake that OpenSSL did not make. The certificate may be NULL. */
const char *tls_facts_records(TlsRecords records);
void tls_facts_note_certificate(TlsFacts *facts, const X509 *certificate);

/* What an alert's number means. */
const char *tls_facts_alert(int alert);
