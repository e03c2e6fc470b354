/* Why a request was not ok. One list for every layer, so that a cause keeps its name up to the
 * report. */
#pragma once

/* X(constant, key in the result, words for a person) */
#define CAUSES(X)                                                                                  \
    X(RESOLVE, "resolve", "host name not found")                                                   \
    X(REFUSED, "refused", "connection refused")                                                    \
    X(UNREACHABLE, "unreachable", "host unreachable")                                              \
    X(CONNECT_TIMEOUT, "connect_timeout", "connect or handshake timed out")                        \
    X(LOCAL_PORTS, "local_ports", "the generator ran out of local ports")                          \
    X(LOCAL_RESOURCES, "local_resources", "the generator ran out of descriptors or buffers")       \
    X(CERTIFICATE, "certificate", "certificate not trusted")                                       \
    X(NOT_TLS, "not_tls", "the server does not speak TLS on this port")                            \
    X(TLS_HANDSHAKE, "tls_handshake", "TLS handshake failed")                                      \
    X(TLS_ALERT, "tls_alert", "the server sent a TLS alert")                                       \
    X(TLS_RECORD, "tls_record", "corrupt TLS record")                                              \
    X(NOT_HTTP2, "not_http2", "the server does not speak HTTP/2")                                  \
    X(NO_UDP, "no_udp", "the port does not answer UDP")                                            \
    X(NOT_HTTP3, "not_http3", "the server does not speak HTTP/3")                                  \
    X(UPGRADE, "upgrade", "WebSocket upgrade refused")                                             \
    X(RESET, "reset", "connection reset")                                                          \
    X(CLOSED, "closed", "connection closed before a response")                                     \
    X(TRUNCATED, "truncated", "connection closed inside a response")                               \
    X(MALFORMED, "malformed", "malformed response")                                                \
    X(HEADERS_TOO_LARGE, "headers_too_large", "response headers too large")                        \
    X(STREAM_RESET, "stream_reset", "stream reset")                                                \
    X(SOCKET, "socket", "socket error")                                                            \
    X(TIMEOUT, "timeout", "timed out")                                                             \
    X(DEADLINE, "deadline", "past the deadline")                                                   \
    X(INTERRUPTED, "interrupted", "in flight when the run was stopped")                            \
    X(STATUS, "status", "unexpected status")                                                       \
    X(MISMATCH, "mismatch", "unexpected body")                                                     \
    X(GRPC_STATUS, "grpc_status", "the gRPC call failed")                                          \
    X(GRPC_MESSAGE, "grpc_message", "a gRPC reply's messages cannot be read")                      \
    X(CAPTURE, "capture", "a value for a later step was not found")                                \
    X(REDIRECT, "redirect", "a redirect could not be followed")                                    \
    X(TOO_LARGE, "too_large", "a response was past a limit of size")                               \
    X(ERROR_EVENT, "error_event", "the stream reported an error")                                  \
    X(INCOMPLETE, "incomplete", "the model's answer was not complete")                             \
    X(PROXY, "proxy", "the proxy refused the tunnel")

typedef enum {
    CAUSE_NONE,
#define X(constant, key, words) CAUSE_##constant,
    CAUSES(X)
#undef X
        CAUSE_COUNT
} Cause;

const char *cause_key(Cause cause);
const char *cause_words(Cause cause);

/* The cause behind an errno from socket, bind, connect, send or recv. */
Cause cause_of_errno(int number);
