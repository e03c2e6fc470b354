/* ngtcp2, under the names of its version 1. Only here does its version 0.12 differ. */
#pragma once

#include <ngtcp2/ngtcp2.h>
#include <ngtcp2/ngtcp2_crypto.h>
#include <ngtcp2/ngtcp2_crypto_gnutls.h>

#if NGTCP2_VERSION_NUM >= 0x010000

static inline ngtcp2_ccerr quic_close_reason(ngtcp2_conn *conn)
{
    return *ngtcp2_conn_get_ccerr(conn);
}

#else

typedef ngtcp2_crypto_level ngtcp2_encryption_level;
typedef ngtcp2_connection_close_error ngtcp2_ccerr;

#define NGTCP2_ENCRYPTION_LEVEL_1RTT NGTCP2_CRYPTO_LEVEL_APPLICATION
#define NGTCP2_CCERR_TYPE_APPLICATION NGTCP2_CONNECTION_CLOSE_ERROR_CODE_TYPE_APPLICATION
#define ngtcp2_ccerr_set_application_error ngtcp2_connection_close_error_set_application_error
#define ngtcp2_ccerr_set_liberr ngtcp2_connection_close_error_set_transport_error_liberr
#define ngtcp2_ccerr_set_tls_alert ngtcp2_connection_close_error_set_transport_error_tls_alert
#define ngtcp2_conn_shutdown_stream(conn, flags, id, code)                                         \
    ngtcp2_conn_shutdown_stream(conn, id, code)

static inline ngtcp2_ccerr quic_close_reason(ngtcp2_conn *conn)
{
    ngtcp2_ccerr reason;
    ngtcp2_conn_get_connection_close_error(conn, &reason);
    return reason;
}

#endif
