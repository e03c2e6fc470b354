/* A client's TLS settings in GnuTLS's terms, for QUIC. quic_handshake.c has the functions. */
#pragma once

#include "net/tls.h"

typedef struct QuicOffer QuicOffer;

/* The context has checked the settings. NULL with an error, as always in a build without QUIC. */
QuicOffer *quic_offer_new(TlsContext *context, const TlsClientSettings *settings, Error *error);

/* Harmless on NULL. */
void quic_offer_free(QuicOffer *offer);
