#include "request/client/jar.h"

#include <ctype.h>
#include <libpsl.h>
#include <stdlib.h>

#include "base/bounds.h"
#include "base/memory.h"
#include "request/client/cookie_date.h"
#include "request/fields.h"
#include "request/input.h"

/* Browsers ignore a longer attribute, and keep no cookie for more than 400 days. */
enum { ATTRIBUTE_MAX_BYTES = 1024, MAX_AGE_S = 400 * 24 * 3600 };

#define NEVER_MS INT64_MAX

typedef struct Cookie {
    struct Cookie *next;
    int64_t expires_unix_ms;
    uint32_t number; /* lower is older; a cookie that replaces another takes its number */
    uint16_t name_bytes, value_bytes, domain_bytes, path_bytes;
    bool is_host_only, is_secure;
    char text[]; /* "name=value", then the domain, then the path */
} Cookie;

/* What a Set-Cookie field says. */
typedef struct {
    Span name, value, domain, path;
    int64_t expires_unix_ms;
    bool has_max_age, is_secure, is_host_only;
} Offer;

static Span name_of(const Cookie *cookie)
{
    return (Span){cookie->text, cookie->name_bytes};
}

static Span pair_of(const Cookie *cookie)
{
    return (Span){cookie->text, (size_t)cookie->name_bytes + 1 + cookie->value_bytes};
}

static Span domain_of(const Cookie *cookie)
{
    return (Span){cookie->text + pair_of(cookie).length, cookie->domain_bytes};
}

static Span path_of(const Cookie *cookie)
{
    return (Span){domain_of(cookie).data + cookie->domain_bytes, cookie->path_bytes};
}

/* As in a browser, a host whose last label is a number is taken for an IPv4 address. */
static bool is_address(Span host)
{
    size_t end = host.length;
    while (end && isdigit((unsigned char)host.data[end - 1]))
        end--;
    return input_holds(host, ':') || (end < host.length && (!end || host.data[end - 1] == '.'));
}

/* RFC 6265, 5.1.3. */
static bool is_within_domain(Span host, Span domain)
{
    if (host.length <= domain.length)
        return span_equal_nocase(host, domain);
    Span tail = host, front = span_take(&tail, host.length - domain.length);
    return front.data[front.length - 1] == '.' && span_equal_nocase(tail, domain) &&
           !is_address(host);
}

/* RFC 6265, 5.1.4. */
static bool is_within_path(Span path, Span cookie_path)
{
    size_t length = cookie_path.length;
    return span_starts_with(path, cookie_path) &&
           (path.length == length || cookie_path.data[length - 1] == '/' ||
            path.data[length] == '/');
}

static Span default_path(Span path)
{
    const char *slash =
        span_starts_with(path, SPAN("/")) ? memrchr(path.data, '/', path.length) : path.data;
    return slash == path.data ? SPAN("/") : (Span){path.data, (size_t)(slash - path.data)};
}

JarVisit jar_visit(Span authority, Span target, bool tls, int64_t unix_ms)
{
    bool has_brackets = span_starts_with(authority, SPAN("["));
    span_take(&authority, has_brackets);
    Span host = span_cut(&authority, has_brackets ? ']' : ':');
    bool is_secure = tls || span_equal(host, SPAN("127.0.0.1")) || span_equal(host, SPAN("::1")) ||
                     is_within_domain(host, SPAN("localhost"));
    return (JarVisit){host, span_cut(&target, '?'), is_secure, unix_ms};
}

Span jar_split(Span set_cookie, Span *name, Span *value)
{
    Span pair = span_cut(&set_cookie, ';');
    *name = input_holds(pair, '=') ? span_trim(span_cut(&pair, '=')) : (Span){0};
    *value = span_trim(pair);
    return set_cookie;
}

static void read_max_age(Offer *offer, Span value, int64_t now_unix_ms)
{
    bool is_negative = span_starts_with(value, SPAN("-"));
    span_take(&value, is_negative);
    uint64_t age_s = 0;
    for (size_t i = 0; i < value.length; i++) {
        if (!isdigit((unsigned char)value.data[i]))
            return;
        age_s = min_u64(age_s * 10 + (uint64_t)(value.data[i] - '0'), MAX_AGE_S);
    }
    if (!value.length)
        return;
    offer->has_max_age = true;
    offer->expires_unix_ms = now_unix_ms + (is_negative ? 0 : (int64_t)age_s * 1000);
}

static void read_attribute(Offer *offer, Span name, Span value, int64_t now_unix_ms)
{
    int64_t unix_s = 0;
    if (span_equal_nocase(name, SPAN("Path"))) {
        offer->path = span_starts_with(value, SPAN("/")) ? value : (Span){0};
    } else if (span_equal_nocase(name, SPAN("Domain")) && value.length) {
        span_take(&value, *value.data == '.');
        offer->domain = value;
    } else if (span_equal_nocase(name, SPAN("Secure"))) {
        offer->is_secure = true;
    } else if (span_equal_nocase(name, SPAN("Max-Age"))) {
        read_max_age(offer, value, now_unix_ms);
    } else if (span_equal_nocase(name, SPAN("Expires")) && !offer->has_max_age &&
               cookie_date_parse(value, &unix_s)) {
        offer->expires_unix_ms = unix_s * 1000;
    }
}

static Offer read_offer(Span set_cookie, int64_t now_unix_ms)
{
    Offer offer = {.expires_unix_ms = NEVER_MS};
    for (Span rest = jar_split(set_cookie, &offer.name, &offer.value); rest.length;) {
        Span value = span_cut(&rest, ';'), name = span_trim(span_cut(&value, '='));
        if (value.length <= ATTRIBUTE_MAX_BYTES)
            read_attribute(&offer, name, span_trim(value), now_unix_ms);
    }
    return offer;
}

bool jar_is_removal(Span set_cookie, int64_t unix_ms)
{
    return read_offer(set_cookie, unix_ms).expires_unix_ms <= unix_ms;
}

/* What the prefixes of RFC 6265bis, 4.1.3, promise of a cookie. */
static bool keeps_its_prefix(const Offer *offer)
{
    if (input_starts_with_nocase(offer->name, "__Host-"))
        return offer->is_secure && !offer->domain.length && span_equal(offer->path, SPAN("/"));
    return offer->is_secure || !input_starts_with_nocase(offer->name, "__Secure-");
}

static bool is_public_suffix(Span domain)
{
    char lower[ATTRIBUTE_MAX_BYTES + 1] = {0};
    for (size_t i = 0; i < domain.length; i++)
        lower[i] = (char)tolower((unsigned char)domain.data[i]);
    return psl_is_public_suffix(psl_builtin(), lower);
}

/* Decides whom the cookie is for (RFC 6265, 5.3, steps 4 to 7). False if this host may not say. */
static bool settle_scope(Offer *offer, const JarVisit *visit)
{
    if (offer->domain.length && !is_within_domain(visit->host, offer->domain))
        return false;
    offer->is_host_only = !offer->domain.length || is_public_suffix(offer->domain);
    if (offer->is_host_only && offer->domain.length && offer->domain.length < visit->host.length)
        return false;
    if (offer->is_host_only)
        offer->domain = visit->host;
    if (!offer->path.length)
        offer->path = default_path(visit->path);
    return offer->domain.length <= ATTRIBUTE_MAX_BYTES &&
           offer->path.length <= JAR_COOKIE_MAX_BYTES;
}

static bool is_expired(const Cookie *cookie, const JarVisit *visit)
{
    return cookie->expires_unix_ms <= visit->unix_ms;
}

/* A page without TLS may not replace or shadow a Secure cookie (RFC 6265bis, 5.7). */
static bool shadows_secure_cookie(const Jar *jar, const Offer *offer, const JarVisit *visit)
{
    for (const Cookie *old = jar->first; old; old = old->next)
        if (old->is_secure && !is_expired(old, visit) && span_equal(name_of(old), offer->name) &&
            (is_within_domain(offer->domain, domain_of(old)) ||
             is_within_domain(domain_of(old), offer->domain)) &&
            is_within_path(offer->path, path_of(old)))
            return true;
    return false;
}

static Cookie *make_cookie(const Offer *offer, uint32_t number)
{
    const Span parts[] = {offer->name, SPAN("="), offer->value, offer->domain, offer->path};
    size_t bytes = sizeof(Cookie);
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        bytes += parts[i].length;
    Cookie *cookie = memory_resize(NULL, 1, bytes);
    *cookie = (Cookie){.expires_unix_ms = offer->expires_unix_ms,
                       .number = number,
                       .name_bytes = (uint16_t)offer->name.length,
                       .value_bytes = (uint16_t)offer->value.length,
                       .domain_bytes = (uint16_t)offer->domain.length,
                       .path_bytes = (uint16_t)offer->path.length,
                       .is_host_only = offer->is_host_only,
                       .is_secure = offer->is_secure};
    char *end = cookie->text;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        end = parts[i].length ? mempcpy(end, parts[i].data, parts[i].length) : end;
    return cookie;
}

static void remove_cookie(Cookie **link)
{
    Cookie *cookie = *link;
    *link = cookie->next;
    free(cookie);
}

/* Removes what has expired and what the offer replaces, and gives the new cookie's number. */
static uint32_t make_way(Jar *jar, const Offer *offer, const JarVisit *visit)
{
    uint32_t number = jar->added_count++;
    for (Cookie **link = &jar->first; *link;) {
        const Cookie *old = *link;
        bool is_replaced = !is_expired(old, visit) && span_equal(name_of(old), offer->name) &&
                           old->is_host_only == offer->is_host_only &&
                           span_equal_nocase(domain_of(old), offer->domain) &&
                           span_equal(path_of(old), offer->path);
        if (is_replaced)
            number = old->number;
        if (is_replaced || is_expired(old, visit))
            remove_cookie(link);
        else
            link = &(*link)->next;
    }
    return number;
}

static bool is_sent_before(const Cookie *a, const Cookie *b)
{
    return a->path_bytes != b->path_bytes ? a->path_bytes > b->path_bytes : a->number < b->number;
}

static void insert(Jar *jar, Cookie *cookie)
{
    Cookie **link = &jar->first;
    while (*link && is_sent_before(*link, cookie))
        link = &(*link)->next;
    cookie->next = *link;
    *link = cookie;
}

/* The link to the oldest cookie if the jar is past a limit, or else NULL. */
static Cookie **find_surplus(Jar *jar)
{
    size_t count = 0, bytes = 0;
    Cookie **oldest = &jar->first;
    for (Cookie **link = &jar->first; *link; link = &(*link)->next) {
        count++;
        bytes += pair_of(*link).length + (*link)->domain_bytes + (*link)->path_bytes;
        if ((*link)->number < (*oldest)->number)
            oldest = link;
    }
    return count > JAR_MAX_COOKIES || bytes > JAR_MAX_BYTES ? oldest : NULL;
}

void jar_set(Jar *jar, const JarVisit *visit, Span set_cookie)
{
    Offer offer = read_offer(set_cookie, visit->unix_ms);
    if (!offer.name.length || offer.name.length + offer.value.length > JAR_COOKIE_MAX_BYTES ||
        !fields_is_one_line(set_cookie) || !keeps_its_prefix(&offer) ||
        !settle_scope(&offer, visit))
        return;
    if (!visit->is_secure && (offer.is_secure || shadows_secure_cookie(jar, &offer, visit)))
        return;
    uint32_t number = make_way(jar, &offer, visit);
    if (offer.expires_unix_ms > visit->unix_ms)
        insert(jar, make_cookie(&offer, number));
    for (Cookie **surplus; (surplus = find_surplus(jar));)
        remove_cookie(surplus);
}

static bool is_for_host(const Cookie *cookie, const JarVisit *visit)
{
    return !is_expired(cookie, visit) &&
           (cookie->is_host_only ? span_equal_nocase(visit->host, domain_of(cookie))
                                 : is_within_domain(visit->host, domain_of(cookie)));
}

static bool names_cookie(Span header, Span name)
{
    while (header.length) {
        Span pair = span_cut(&header, ';');
        if (span_equal(span_trim(span_cut(&pair, '=')), name))
            return true;
    }
    return false;
}

void jar_append(const Jar *jar, const JarVisit *visit, Span own, Buffer *out)
{
    for (const Cookie *cookie = jar->first; cookie; cookie = cookie->next) {
        if (is_for_host(cookie, visit) && is_within_path(visit->path, path_of(cookie)) &&
            (visit->is_secure || !cookie->is_secure) && !names_cookie(own, name_of(cookie))) {
            buffer_append(out, SPAN("; "));
            buffer_append(out, pair_of(cookie));
        }
    }
}

Span jar_find(const Jar *jar, const JarVisit *visit, Span name)
{
    for (const Cookie *cookie = jar->first; cookie; cookie = cookie->next)
        if (is_for_host(cookie, visit) && span_equal(name_of(cookie), name))
            return (Span){cookie->text + cookie->name_bytes + 1, cookie->value_bytes};
    return (Span){0};
}

void jar_clear(Jar *jar)
{
    while (jar->first)
        remove_cookie(&jar->first);
}
