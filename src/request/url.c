#include "request/url.h"

#include <ctype.h>
#include <idn2.h>
#include <stdlib.h>
#include <strings.h>
#include <uriparser/Uri.h>

#include "base/memory.h"
#include "base/text.h"
#include "request/fields.h"
#include "request/input.h"
#include "request/shown.h"
#include "request/template/escape.h"

static const struct {
    const char *name;
    bool tls, websocket;
} SCHEMES[] = {
    {"http", false, false}, {"https", true, false}, {"ws", false, true}, {"wss", true, true}};

static Span span_of_range(UriTextRangeA range)
{
    return (Span){range.first, range.first ? (size_t)(range.afterLast - range.first) : 0};
}

bool url_is_absolute(Span text)
{
    Span scheme = span_cut(&text, ':');
    return scheme.length && !input_holds(scheme, '/') && !input_holds(scheme, ' ') &&
           span_starts_with(text, SPAN("//"));
}

Span url_origin(Span text)
{
    Span rest = text;
    if (url_is_absolute(text)) {
        span_cut(&rest, ':');
        span_take(&rest, 2);
    }
    input_take_until(&rest, "/?#");
    return span_take(&text, text.length - rest.length);
}

Span url_take_userinfo(Span *authority)
{
    const char *at_sign =
        authority->length ? memrchr(authority->data, '@', authority->length) : NULL;
    Span userinfo = span_take(authority, at_sign ? (size_t)(at_sign - authority->data) : 0);
    span_take(authority, at_sign != NULL);
    return userinfo;
}

static bool consists_of(Span text, const char *characters)
{
    input_skip(&text, characters);
    return !text.length;
}

bool url_begins_with_host(Span text)
{
    if (url_is_absolute(text))
        return false;
    Span authority = input_take_until(&text, "/?# ");
    url_take_userinfo(&authority);
    Span port = authority, host = span_cut(&port, ':');
    if (!host.length || *host.data == '.')
        return false;
    return *host.data == '[' || span_equal_nocase(host, SPAN("localhost")) ||
           (port.length && consists_of(port, "0123456789")) ||
           (input_holds(host, '.') &&
            (span_starts_with(text, SPAN("/")) || consists_of(host, "0123456789.")));
}

static bool check_characters(Span text, Error *error)
{
    return (fields_is_one_line(text) && !input_holds(text, '\t')) ||
           error_set(error, "the URL holds a line break or another control character");
}

void url_encode_target(Buffer *out, Span typed)
{
    while (typed.length) {
        escape_append(out, span_take_before(&typed, SPAN("{CSV:")), ESCAPE_TARGET);
        buffer_append(out, input_take_until(&typed, "}"));
    }
}

bool url_begins_with_escape(Span text)
{
    return text.length >= 3 && *text.data == '%' && isxdigit((unsigned char)text.data[1]) &&
           isxdigit((unsigned char)text.data[2]);
}

static void append_target(Buffer *out, Span typed)
{
    Span rest = span_trim(span_cut(&typed, '#'));
    if (!span_starts_with(rest, SPAN("/")))
        buffer_append(out, SPAN("/"));
    url_encode_target(out, rest);
}

static bool read_scheme(Span scheme, Url *url, Error *error)
{
    for (size_t i = 0; i < COUNT_OF(SCHEMES); i++) {
        if (span_equal_nocase(scheme, span_of(SCHEMES[i].name))) {
            url->tls = SCHEMES[i].tls;
            url->websocket = SCHEMES[i].websocket;
            url->port = url->tls ? 443 : 80;
            return true;
        }
    }
    return error_set(error, "the URL's scheme '%.*s' is not http, https, ws or wss",
                     SPAN_ARGS(scheme));
}

/*
 * Appends an IPv6 address and its port without the zone, which means nothing to the server. RFC
 * 6874 writes a zone as "%25eth0", and ip(8) and ping as "%eth0".
 */
static bool append_without_zone(Buffer *out, Span authority, Span *zone, Error *error)
{
    buffer_append(out, input_take_until(&authority, "%]"));
    *zone = input_take_until(&authority, "]");
    buffer_append(out, authority);
    if (!zone->length)
        return true;
    span_take(zone, zone->length > 3 && span_starts_with(*zone, SPAN("%25")) ? 3 : 1);
    return zone->length || error_set(error, "the URL's IPv6 address has no zone after its %%");
}

static bool is_ascii(const char *text)
{
    while (*text && isascii(*text))
        text++;
    return !*text;
}

/* Appends a name and its port. An international name becomes ASCII, by IDNA. */
static bool append_in_ascii(Buffer *out, Span authority, Error *error)
{
    Span typed = input_take_until(&authority, ":");
    char *name = span_copy(typed), *ascii = NULL;
    uriUnescapeInPlaceA(name);
    int status = is_ascii(name) ? IDN2_OK : idn2_to_ascii_8z(name, &ascii, IDN2_NONTRANSITIONAL);
    buffer_append(out, ascii ? span_of(ascii) : typed);
    buffer_append(out, authority);
    /* IDNA maps some characters to those that part a URL, such as a full-width "@". */
    if (ascii && strpbrk(ascii, "@:/?#"))
        status = IDN2_DISALLOWED;
    idn2_free(ascii);
    free(name);
    return status == IDN2_OK ||
           error_set(error, "the URL's international host name is not valid: %s",
                     idn2_strerror(status));
}

/* No error quotes the authority: a password with a '/' in it would pass for a host and port. */
static bool read_host_and_port(Span authority, Span zone, Url *url, Error *error)
{
    char *reference = memory_printf("//%.*s", SPAN_ARGS(authority));
    UriUriA parts;
    bool ok = uriParseSingleUriA(&parts, reference, NULL) == URI_SUCCESS;
    if (ok) {
        Span host = span_of_range(parts.hostText), port_text = span_of_range(parts.portText);
        uint64_t port = url->port;
        if (!host.length)
            ok = error_set(error, "the URL has no host");
        else if (port_text.length && (!span_to_u64(port_text, &port) || !port || port > UINT16_MAX))
            ok = error_set(error, "the URL's port must be from 1 to 65535");
        url->host =
            memory_printf("%.*s%s%.*s", SPAN_ARGS(host), zone.length ? "%" : "", SPAN_ARGS(zone));
        url->port = (uint16_t)port;
        url->authority = span_copy(authority);
        uriFreeUriMembersA(&parts);
    } else {
        error_format(error, "the URL's host or port is not valid (an IPv6 address goes in "
                            "brackets; a password's / ? # are written %%2F %%3F %%23)");
    }
    free(reference);
    return ok;
}

static bool read_authority(Span typed, Url *url, Error *error)
{
    Buffer authority = {0};
    Span zone = {0};
    bool ok =
        (span_starts_with(typed, SPAN("[")) ? append_without_zone(&authority, typed, &zone, error)
                                            : append_in_ascii(&authority, typed, error)) &&
        read_host_and_port(buffer_span(&authority), zone, url, error);
    buffer_free(&authority);
    return ok;
}

char *url_decode_userinfo(Span typed)
{
    char *userinfo = memory_printf("%.*s%s", SPAN_ARGS(typed), input_holds(typed, ':') ? "" : ":");
    uriUnescapeInPlaceA(userinfo);
    return userinfo;
}

static char *show(Span scheme, const Url *url)
{
    Buffer shown = {0};
    buffer_printf(&shown, "%.*s://%s", SPAN_ARGS(scheme), url->authority);
    shown_url(&shown, span_of(url->target), (Masking){0});
    char *printable = text_printable(buffer_span(&shown));
    buffer_free(&shown);
    return printable;
}

static bool refuse_as_no_url(Span text, Error *error)
{
    Buffer quoted = {0};
    shown_url(&quoted, input_holds(text, '@') ? SPAN("...") : text, (Masking){0});
    error_format(error, "'%s' is not a URL: it must begin with http:// or https://",
                 buffer_text(&quoted));
    buffer_free(&quoted);
    return false;
}

static bool parse(Span text, Url *url, Error *error)
{
    if (!check_characters(text, error))
        return false;
    text = span_trim(text);
    Span scheme = SPAN("http");
    if (url_is_absolute(text)) {
        scheme = span_cut(&text, ':');
        span_take(&text, 2);
    } else if (!url_begins_with_host(text)) {
        return refuse_as_no_url(text, error);
    }
    Span authority = input_take_until(&text, "/?#"), userinfo = url_take_userinfo(&authority);
    if (span_contains(userinfo, SPAN("%00")))
        return error_set(error, "the URL's user or password holds %%00, which cannot be sent");
    url->userinfo = userinfo.length ? url_decode_userinfo(userinfo) : NULL;
    if (!read_scheme(scheme, url, error) || !read_authority(authority, url, error))
        return false;
    Buffer target = {0};
    append_target(&target, text);
    buffer_text(&target);
    url->target = target.data;
    url->shown = show(scheme, url);
    return true;
}

bool url_parse(const char *text, Url *url, Error *error)
{
    *url = (Url){0};
    bool ok = parse(span_of(text), url, error);
    if (!ok)
        url_free(url);
    return ok;
}

void url_free(Url *url)
{
    free(url->host);
    free(url->authority);
    free(url->target);
    free(url->userinfo);
    free(url->shown);
    *url = (Url){0};
}

static Span without_default_port(Span authority, bool tls)
{
    Span port = tls ? SPAN(":443") : SPAN(":80");
    authority.length -= span_ends_with(authority, port) ? port.length : 0;
    return authority;
}

Span url_target_on(const Url *server, Span link)
{
    link = span_cut(&link, '#');
    if (span_starts_with(link, SPAN("/")) && !span_starts_with(link, SPAN("//")))
        return link;
    const char *scheme = server->tls ? "https:" : "http:";
    span_take(&link, input_starts_with_nocase(link, scheme) ? strlen(scheme) : 0);
    bool is_there =
        span_equal(span_take(&link, 2), SPAN("//")) &&
        span_equal_nocase(without_default_port(input_take_until(&link, "/?"), server->tls),
                          without_default_port(span_of(server->authority), server->tls));
    return is_there ? link : (Span){0};
}

bool url_has_dot_segment(Span path)
{
    while (path.length) {
        Span segment = span_cut(&path, '/');
        if (span_equal(segment, SPAN(".")) || span_equal(segment, SPAN("..")))
            return true;
    }
    return false;
}

bool url_is_same_origin(const Url *a, const Url *b)
{
    return a->tls == b->tls && a->websocket == b->websocket && a->port == b->port &&
           strcasecmp(a->host, b->host) == 0;
}

static bool check_origin(const Url *url, const Url *run, Error *error)
{
    if (!url_is_same_origin(url, run))
        return error_set(error, "%s is on another origin than the run's %s", url->shown,
                         run->shown);
    if (url->userinfo && (!run->userinfo || strcmp(url->userinfo, run->userinfo) != 0))
        return error_set(error, "the URL has other credentials than the first URL of its server");
    return true;
}

bool url_append_target(Buffer *out, Span text, const Url *run, Error *error)
{
    if (span_starts_with(text, SPAN("/"))) {
        append_target(out, text);
        return check_characters(text, error);
    }
    if (!url_is_absolute(text))
        return error_set(error, "expected a path that begins with / or a URL that begins with "
                                "http:// or https://");
    Url url = {0};
    bool ok = parse(text, &url, error) && check_origin(&url, run, error);
    if (ok)
        buffer_append(out, span_of(url.target));
    url_free(&url);
    return ok;
}
