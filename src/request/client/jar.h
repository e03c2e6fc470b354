/* One user's cookies, as RFC 6265 has a browser keep them. */
#pragma once

#include "base/buffer.h"

/*
 * A cookie whose name and value are longer than JAR_COOKIE_MAX_BYTES is ignored, as in a browser.
 * Past either of the other limits the oldest cookies are dropped.
 */
enum { JAR_COOKIE_MAX_BYTES = 4096, JAR_MAX_COOKIES = 150, JAR_MAX_BYTES = 64 * 1024 };

/* All zeros is an empty jar. */
typedef struct {
    struct Cookie *first; /* in the order of sending: longer paths first, then older cookies */
    uint32_t added_count;
} Jar;

/* Where a request goes, and when. */
typedef struct {
    Span host;      /* without a port or brackets, in any letter case */
    Span path;      /* without the query */
    bool is_secure; /* over TLS, or to this machine by a name that browsers trust */
    int64_t unix_ms;
} JarVisit;

/* The visit of a request with this Host header and target. */
JarVisit jar_visit(Span authority, Span target, bool tls, int64_t unix_ms);

/* Takes the value of a Set-Cookie field, unless a browser would ignore it. */
void jar_set(Jar *jar, const JarVisit *visit, Span set_cookie);

/*
 * Appends the cookies for a visit, each as "; name=value", and leaves out those whose names are in
 * `own`, which is the value of the request's own Cookie header.
 */
void jar_append(const Jar *jar, const JarVisit *visit, Span own, Buffer *out);

/* The value of the host's cookie of this name, whatever its path; `data` is NULL without one. */
Span jar_find(const Jar *jar, const JarVisit *visit, Span name);

void jar_clear(Jar *jar);

/*
 * Reads the name and value from a Set-Cookie field, and gives its attributes. No name, no cookie.
 */
Span jar_split(Span set_cookie, Span *name, Span *value);

/* Whether a Set-Cookie field takes its cookie away, by giving it a life that is already over. */
bool jar_is_removal(Span set_cookie, int64_t unix_ms);
