/* The URL that a run aims at. */
#pragma once

#include <stdint.h>

#include "base/buffer.h"
#include "base/error.h"

/* Strings are owned. */
typedef struct {
    bool tls;        /* https or wss */
    bool websocket;  /* ws or wss */
    char *host;      /* without brackets */
    uint16_t port;   /* the scheme's, if none was typed */
    char *authority; /* for Host: brackets and port as typed */
    char *target;   /* path and query as typed, at least "/", without the fragment; spaces as %20 */
    char *userinfo; /* "user:password", decoded; or NULL */
    char *shown;    /* the URL as reports give it: printable, with no credentials */
} Url;

/* The error names what is wrong and never shows a password. `*url` is all zeros after a failure. */
bool url_parse(const char *text, Url *url, Error *error);
void url_free(Url *url);

/* Whether the text begins with a scheme and "://". */
bool url_is_absolute(Span text);

/*
 * Appends the request target for `text`, which is a path or a URL on the origin of `run`. A URL for
 * another origin, or with other credentials, is an error.
 */
bool url_append_target(Buffer *out, Span text, const Url *run, Error *error);
