#include "net/cause.h"

#include <errno.h>

static const struct {
    const char *key, *words;
} NAMES[CAUSE_COUNT] = {{"none", "no error"},
#define X(constant, key, words) {key, words},
                        CAUSES(X)
#undef X
};

const char *cause_key(Cause cause)
{
    return NAMES[cause].key;
}

const char *cause_words(Cause cause)
{
    return NAMES[cause].words;
}

Cause cause_of_errno(int number)
{
    switch (number) {
    case ECONNREFUSED:
    case ENOENT: /* a Unix socket that is not there */
        return CAUSE_REFUSED;
    case EHOSTUNREACH:
    case ENETUNREACH:
    case EHOSTDOWN:
    case ENETDOWN:
    case EAFNOSUPPORT:
        return CAUSE_UNREACHABLE;
    case ETIMEDOUT:
        return CAUSE_TIMEOUT;
    case EADDRNOTAVAIL:
    case EADDRINUSE:
        return CAUSE_LOCAL_PORTS;
    case EMFILE:
    case ENFILE:
    case ENOBUFS:
    case ENOMEM:
    case ENOSPC:
        return CAUSE_LOCAL_RESOURCES;
    case ECONNRESET:
    case ECONNABORTED:
    case EPIPE:
        return CAUSE_RESET;
    default:
        return CAUSE_SOCKET;
    }
}
