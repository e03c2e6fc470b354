#include "run/origins.h"

#include "request/fields.h"

bool origins_open_tls(const Url *url, TlsClientSettings settings, const char *alpn,
                      Destination *destination, Error *error)
{
    settings.host = url->host;
    settings.alpn = alpn;
    destination->tls = url->tls ? tls_client_new(&settings, error) : NULL;
    return !url->tls || destination->tls;
}

static Proxy way_through(const Url *proxy, const Url *server, const Protocol *protocol)
{
    bool tunnels = server->tls || protocol != &HTTP1_CLIENT;
    Buffer authority = {0}, field = {0};
    const char *colon = strrchr(server->authority, ':');
    buffer_append(&authority, span_of(server->authority));
    if (tunnels && (!colon || strchr(colon, ']')))
        buffer_printf(&authority, ":%u", server->port);
    if (proxy->userinfo) {
        buffer_append(&field, SPAN("Proxy-"));
        fields_add_basic(&field, span_of(proxy->userinfo));
    }
    Proxy way = proxy_make(tunnels, buffer_span(&authority), buffer_span(&field));
    buffer_free(&authority);
    buffer_free(&field);
    return way;
}

/* --connect-to, --unix-socket and --addr-span speak of the run's own server alone. */
static Destination destination_of(const Url *url, const Destination *own)
{
    return (Destination){.host = url->host,
                         .port = url->port,
                         .sources = own->sources,
                         .source_count = own->source_count,
                         .engine = own->engine,
                         .interface = own->interface};
}

bool origins_open(Origins *origins, const Plan *plan, const TlsClientSettings *tls,
                  const Url *proxy, Error *error)
{
    const SourceTraits *traits = source_traits(plan->source);
    for (unsigned i = 0; i < traits->origin_count; i++) {
        const Url *url = traits->origins[i];
        PlanOrigin *origin = &origins->items[i];
        bool is_http3 = plan->protocol == &HTTP3_CLIENT;
        if (is_http3 && !url->tls)
            return error_set(error, "--http3 needs an https:// URL, not %s", url->shown);
        origin->protocol =
            traits->grpc_origins >> i & 1 && !is_http3 ? &HTTP2_CLIENT : plan->protocol;
        origin->destination = i ? destination_of(url, &plan->destination) : plan->destination;
        if (proxy) {
            origins->proxies[i] = way_through(proxy, url, origin->protocol);
            origin->destination.proxy = &origins->proxies[i];
            origin->destination.host = proxy->host;
            origin->destination.port = proxy->port;
        }
        if (!origins_open_tls(url, *tls, origin->protocol->alpn, &origin->destination, error))
            return false;
    }
    return true;
}

void origins_close(Origins *origins)
{
    for (unsigned i = 0; i < SOURCE_MAX_ORIGINS; i++) {
        if (origins->items[i].destination.tls)
            tls_free(origins->items[i].destination.tls);
        proxy_free(&origins->proxies[i]);
    }
}
