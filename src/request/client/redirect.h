/* The request that follows a redirect, as browsers and curl make it (RFC 9110, 15.4). */
#pragma once

#include "proto/request.h"
#include "request/url.h"

enum { REDIRECT_MAX_HOPS = 20, REDIRECT_LOCATION_MAX_BYTES = 16 * 1024 };

typedef struct {
    unsigned status;
    Span location;
    const Url *const *origins; /* the only ones that a redirect may lead to */
    unsigned origin_count;
} Redirect;

static inline bool redirect_is_followed(unsigned status)
{
    return (status >= 301 && status <= 303) || status == 307 || status == 308;
}

/*
 * Turns `*request` into the next hop, whose head is appended to `head`. It keeps the body's bytes
 * where they are, or drops the body. Credentials stay behind when the origin changes. Gives NULL,
 * or else why the location cannot be followed, and then `*request` is as it was.
 */
const char *redirect_make(const Redirect *redirect, Request *request, Buffer *head);
