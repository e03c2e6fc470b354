/* Describing a finished handshake. */
#pragma once

#include <openssl/ssl.h>

#include "base/span.h"
#include "net/tls.h"

/* The protocol that the handshake chose, or nothing. */
Span tls_facts_alpn(const SSL *connection);

TlsFacts tls_facts_of(const SSL *connection, TlsRecords records);
