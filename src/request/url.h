/* The URL that a run aims at. */
#pragma once

#include <stdint.h>

#include "base/buffer.h"
#include "base/error.h"

/* Strings are owned. */
typedef struct {
    bool tls;        /* https or wss */
    bool websocket;  /* ws or wss */
    char *host;      /* for the resolver: in ASCII, without brackets, with any IPv6 "%zone" */
    uint16_t port;   /* the scheme's, if none was typed */
    char *authority; /* for Host: in ASCII, brackets and port as typed, without a zone */
    char *target;    /* path and query, encoded; at least "/", and without the fragment */
    char *userinfo;  /* "user:password", decoded; or NULL */
    char *shown;     /* the URL as reports give it: printable, with no credentials */
} Url;

/*
 * A URL without a scheme is http. The error names what is wrong and never shows a password. `*url`
 * is all zeros after a failure.
 */
bool url_parse(const char *text, Url *url, Error *error);
void url_free(Url *url);

/* Whether the text begins with a scheme and "://". */
bool url_is_absolute(Span text);

/*
 * Whether the text is a URL without its scheme, as "localhost:8080/x" and "example.com/" are. A
 * lone word or "name.ext" is not, since it is more often a mistyped command or a file.
 */
bool url_begins_with_host(Span text);

/* What comes before a URL's path, query and fragment. */
Span url_origin(Span text);

/*
 * Takes "user:password@", if the authority begins with that, and gives it without the "@".
 */
Span url_take_userinfo(Span *authority);

/* Gives that as "user:password", decoded and with its colon even if none was typed. For free(). */
char *url_decode_userinfo(Span typed);

/*
 * Appends a typed path or query, percent-encoding what cannot be in a request line: spaces and all
 * that is not ASCII. What is encoded already stays, and so does the column's name in a {CSV:name}.
 */
void url_encode_target(Buffer *out, Span typed);

/* Whether the text begins with "%" and two hexadecimal digits. */
bool url_begins_with_escape(Span text);

/* Whether a path, without its query, has a segment that is "." or "..". */
bool url_has_dot_segment(Span path);

bool url_is_same_origin(const Url *a, const Url *b);

/*
 * The path and query in a server's link, which is a path or a URL on the origin of `server`. It may
 * lack its first "/", and is not encoded. Its `data` is NULL for any other link.
 */
Span url_target_on(const Url *server, Span link);

/*
 * Appends the request target for `text`, which is a path or a URL on the origin of `run`. A URL for
 * another origin, or with other credentials, is an error.
 */
bool url_append_target(Buffer *out, Span text, const Url *run, Error *error);
