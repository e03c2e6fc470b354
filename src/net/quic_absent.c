/* Takes the place of QUIC in a build without its libraries. */
#include <stddef.h>

#include "net/quic_offer.h"

QuicOffer *quic_offer_new(TlsContext *context, const TlsClientSettings *settings, Error *error)
{
    (void)context, (void)settings;
    error_format(error, "--http3 is not in this build: install libngtcp2-dev, "
                        "libngtcp2-crypto-gnutls-dev, libnghttp3-dev and libgnutls28-dev, and "
                        "build tactus again");
    return NULL;
}

void quic_offer_free(QuicOffer *offer)
{
    (void)offer;
}
