#include "request/url.h"

#include <stdlib.h>
#include <strings.h>
#include <uriparser/Uri.h>

#include "base/memory.h"
#include "base/text.h"
#include "request/credentials.h"
#include "request/fields.h"
#include "request/input.h"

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

static bool check_characters(Span text, Error *error)
{
    return (fields_is_one_line(text) && !input_holds(text, '\t')) ||
           error_set(error, "the URL holds a line break or another control character");
}

/* A space would end the target in a request line, so it is encoded, as browsers do. */
static void append_target(Buffer *out, Span typed)
{
    Span rest = span_trim(span_cut(&typed, '#'));
    if (!span_starts_with(rest, SPAN("/")))
        buffer_append(out, SPAN("/"));
    if (!input_holds(rest, ' '))
        buffer_append(out, span_take(&rest, rest.length));
    bool in_column_name = false;
    while (rest.length) {
        in_column_name =
            span_starts_with(rest, SPAN("{CSV:")) || (in_column_name && *rest.data != '}');
        Span next = span_take(&rest, 1);
        buffer_append(out, *next.data == ' ' && !in_column_name ? SPAN("%20") : next);
    }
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

/* No error quotes the authority: a password with a '/' in it would pass for a host and port. */
static bool read_host_and_port(Span authority, Url *url, Error *error)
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
        url->host = span_copy(host);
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

static char *decode_userinfo(Span typed)
{
    bool has_password = memchr(typed.data, ':', typed.length) != NULL;
    char *userinfo = memory_printf("%.*s%s", SPAN_ARGS(typed), has_password ? "" : ":");
    uriUnescapeInPlaceA(userinfo);
    return userinfo;
}

static char *show(Span scheme, const Url *url)
{
    Buffer shown = {0};
    buffer_printf(&shown, "%.*s://%s", SPAN_ARGS(scheme), url->authority);
    credentials_mask_text(&shown, span_of(url->target));
    char *printable = text_printable(buffer_span(&shown));
    buffer_free(&shown);
    return printable;
}

static bool parse(Span text, Url *url, Error *error)
{
    if (!check_characters(text, error))
        return false;
    text = span_trim(text);
    if (!url_is_absolute(text)) {
        bool may_hold_password = input_holds(text, '@');
        Span quoted = may_hold_password ? SPAN("...") : span_cut(&text, '?');
        return error_set(error, "'%.*s' is not a URL: it must begin with http:// or https://",
                         SPAN_ARGS(quoted));
    }
    Span scheme = span_cut(&text, ':');
    span_take(&text, 2);
    Span authority = input_take_until(&text, "/?#");
    const char *at_sign = memrchr(authority.data, '@', authority.length);
    if (at_sign) {
        Span userinfo = span_take(&authority, (size_t)(at_sign - authority.data));
        span_take(&authority, 1);
        url->userinfo = userinfo.length ? decode_userinfo(userinfo) : NULL;
    }
    if (!read_scheme(scheme, url, error) || !read_host_and_port(authority, url, error))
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

static bool check_origin(const Url *url, const Url *run, Error *error)
{
    if (url->tls != run->tls || url->websocket != run->websocket || url->port != run->port ||
        strcasecmp(url->host, run->host) != 0)
        return error_set(error, "%s is on another origin than the run's %s; a run has one origin",
                         url->shown, run->shown);
    if (url->userinfo && (!run->userinfo || strcmp(url->userinfo, run->userinfo) != 0))
        return error_set(error, "the URL has other credentials than the run's URL");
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
