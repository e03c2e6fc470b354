/* tactus serve: the reference server. */
#include <ifaddrs.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/units.h"
#include "cli/command.h"
#include "load/plan.h"
#include "net/socket_transport.h"
#include "serve/serve.h"
#include "xdp/engine.h"

enum { PORT_OFF = -1 };

typedef struct {
    int port, tls_port;
    const char *bind, *interface;
    unsigned engine;
    uint64_t threads;
    TlsServerSettings tls;
    PeerTimeouts timeouts;
} ServeOptions;

static bool parse_port(void *member, const char *text, Error *error)
{
    uint64_t port;
    if (span_equal_nocase(span_of(text), SPAN("off")))
        *(int *)member = PORT_OFF;
    else if (span_to_u64(span_of(text), &port) && port <= UINT16_MAX)
        *(int *)member = (int)port;
    else
        return error_set(error, "'%s' is not a port: give 0 to 65535, or off", text);
    return true;
}

#define TIME_LIMITS .least = NS_PER_MS, .most = 30.0 * 86400 * NS_PER_S

static const Option ROWS[] = {
    {"port", .value = "PORT", OPTION_CUSTOM(ServeOptions, port, parse_port), .preset = "8080",
     .help = "The port for plain text; 0 picks a free one, and off opens none"},
    {"tls-port", .value = "PORT", OPTION_CUSTOM(ServeOptions, tls_port, parse_port),
     .preset = "8081", .help = "The port for TLS, likewise"},
    {"bind", .value = "ADDR", OPTION_TEXT(ServeOptions, bind),
     .help = "The address to listen on: 127.0.0.1 unless given, or that of --interface. 0.0.0.0 or "
             ":: opens the server to the network"},
    {"engine", .value = "sockets|xdp", OPTION_CHOICE(ServeOptions, engine), .preset = "sockets",
     .help = "Use the kernel's TCP, or tactus's own through AF_XDP, which holds millions of "
             "connections and needs root and an Ethernet or veth link"},
    {"interface", .value = "NAME", OPTION_TEXT(ServeOptions, interface),
     .help = "The link for --engine xdp. By default the one that has the address of --bind"},
    {"threads", 't', "N", OPTION_COUNT(ServeOptions, threads), .least = 1,
     .most = SERVE_MAX_THREADS, .help = "Threads; by default one for each CPU that it may use"},
    {"cert", .value = "FILE", OPTION_INPUT(ServeOptions, tls.cert_file),
     .help = "A certificate chain in PEM; by default it makes one for localhost"},
    {"key", .value = "FILE", OPTION_INPUT(ServeOptions, tls.key_file), .needs = "cert",
     .help = "The certificate's key, unless that is in the same file"},
    {"tls-records", .value = "auto|ipsec-mb|evp|libssl", OPTION_CHOICE(ServeOptions, tls.records),
     .preset = "auto", .help = "Who seals and opens TLS records"},
    {"timeout", 'T', "T", OPTION_TIME(ServeOptions, timeouts.stall_ns), .preset = "30s",
     TIME_LIMITS, .help = "Close a connection that stalls this long in a request or a response"},
    {"idle-timeout", .value = "T", OPTION_TIME(ServeOptions, timeouts.idle_ns), .preset = "1h",
     TIME_LIMITS, .help = "Close a connection that sends no request for this long"},
};
static const OptionGroup GROUP = OPTION_GROUP("Server", ROWS);

static size_t usable_cpus(void)
{
    cpu_set_t cpus;
    return sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? (size_t)CPU_COUNT(&cpus) : 1;
}

/* Its first IPv4 address, or else its first IPv6 address that needs no zone. */
static bool address_of_interface(const char *name, Address *address, Error *error)
{
    struct ifaddrs *all = NULL;
    getifaddrs(&all);
    *address = (Address){0};
    for (const struct ifaddrs *own = all; own && !address->length; own = own->ifa_next) {
        if (!own->ifa_addr || strcmp(own->ifa_name, name) != 0)
            continue;
        const struct sockaddr_in6 *v6 = (const void *)own->ifa_addr;
        if (own->ifa_addr->sa_family == AF_INET)
            address->length = sizeof address->v4;
        else if (own->ifa_addr->sa_family == AF_INET6 && !v6->sin6_scope_id)
            address->length = sizeof address->v6;
        memcpy(&address->local, own->ifa_addr, address->length);
    }
    freeifaddrs(all);
    return address->length ||
           error_set(error, "--interface: there is no interface '%s' with an address", name);
}

static bool choose_address(const ServeOptions *options, Address *address, Error *error)
{
    if (options->interface && !options->bind)
        return address_of_interface(options->interface, address, error);
    Span bind = span_of(options->bind ? options->bind : "127.0.0.1");
    return address_resolve_typed(bind, 0, address, error) ||
           error_set(error, "--bind: %s", error->text);
}

static bool is_wildcard(const Address *address)
{
    return address->any.sa_family == AF_INET ? address->v4.sin_addr.s_addr == htonl(INADDR_ANY)
                                             : IN6_IS_ADDR_UNSPECIFIED(&address->v6.sin6_addr);
}

static void add_listener(ServeSettings *settings, Address address, int port, TlsContext *tls)
{
    if (port == PORT_OFF)
        return;
    *(address.any.sa_family == AF_INET ? &address.v4.sin_port : &address.v6.sin6_port) =
        htons((uint16_t)port);
    settings->listeners[settings->listener_count++] = (ServeListener){address, tls};
}

static bool check_options(const Invocation *invocation, Error *error)
{
    const ServeOptions *options = invocation->own;
    if (invocation->operands.count)
        return error_set(error, "serve takes options only, not '%s'",
                         invocation->operands.items[0]);
    if (options->port == PORT_OFF && options->tls_port == PORT_OFF)
        return error_set(error, "--port and --tls-port are both off");
    if (options->port > 0 && options->port == options->tls_port)
        return error_set(error, "--port and --tls-port are both %d", options->port);
    if (options->interface && options->engine != ENGINE_XDP)
        return error_set(error, "--interface needs --engine xdp: with sockets, use --bind");
    return true;
}

static Transport *open_sockets(__attribute__((unused)) void *engine, Error *error)
{
    return socket_transport_open_server(error);
}

static Transport *open_packets(void *engine, __attribute__((unused)) Error *error)
{
    return xdp_engine_transport(engine);
}

static XdpSpec xdp_spec_of(const ServeOptions *options, const ServeSettings *settings)
{
    return (XdpSpec){.interface = options->interface,
                     .listens = true,
                     .addresses = &settings->listeners[0].address,
                     .address_count = 1,
                     .threads = (uint32_t)settings->threads};
}

/* `*tls` is the caller's to free, also after a failure. */
static bool make_settings(Invocation *invocation, ServeSettings *settings, TlsContext **tls,
                          Error *error)
{
    const ServeOptions *options = invocation->own;
    *settings = (ServeSettings){.threads = options->threads ? options->threads : usable_cpus(),
                                .timeouts = options->timeouts,
                                .open_transport = open_sockets};
    if (options->tls_port != PORT_OFF && !(*tls = tls_server_new(&options->tls, error)))
        return false;
    Address address;
    if (!choose_address(options, &address, error))
        return false;
    add_listener(settings, address, options->port, NULL);
    add_listener(settings, address, options->tls_port, *tls);
    if (options->engine != ENGINE_XDP)
        return true;
    if (address_is_loopback(&address) && !is_wildcard(&address))
        return error_set(error, "--engine xdp cannot serve on loopback: name an Ethernet or veth "
                                "link with --interface, or its address with --bind");
    XdpSpec spec = xdp_spec_of(options, settings);
    return xdp_engine_check(&spec, error);
}

static void announce(const ServeSettings *settings)
{
    for (size_t i = 0; i < settings->listener_count; i++)
        printf("%s://%s/\n", settings->listeners[i].tls ? "https" : "http",
               address_text(&settings->listeners[i].address).text);
    fflush(stdout);
    if (isatty(STDERR_FILENO))
        fputs("Serving; / lists the paths, and Ctrl-C stops.\n", stderr);
}

static ExitCode serve_until_signal(ServeSettings *settings)
{
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGINT);
    sigaddset(&stop, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &stop, NULL);

    Error error;
    Serve *serve = serve_start(settings, &error);
    if (!serve)
        return command_fail(EXIT_CANNOT_RUN, &error);
    announce(settings);
    int number;
    sigwait(&stop, &number);
    serve_stop(serve);
    return EXIT_DONE;
}

static ExitCode serve_packets(const ServeOptions *options, ServeSettings *settings)
{
    Error error;
    XdpSpec spec = xdp_spec_of(options, settings);
    settings->open_transport = open_packets;
    if (!(settings->engine = xdp_engine_open(&spec, &error)))
        return command_fail(EXIT_CANNOT_RUN, &error);
    ExitCode code = serve_until_signal(settings);
    xdp_engine_close(settings->engine);
    return code;
}

static ExitCode run(Invocation *invocation)
{
    Error error;
    ServeSettings settings;
    TlsContext *tls = NULL;
    bool ready = check_options(invocation, &error) && invocation_check(invocation, true, &error) &&
                 make_settings(invocation, &settings, &tls, &error);
    const ServeOptions *options = invocation->own;
    ExitCode code = !ready                          ? command_fail(EXIT_BAD_INPUT, &error)
                    : options->engine == ENGINE_XDP ? serve_packets(options, &settings)
                                                    : serve_until_signal(&settings);
    tls_free(tls);
    return code;
}

const Command COMMAND_SERVE = {
    .name = "serve",
    .rank = 10,
    .usage = "[options]",
    .summary = "Run the reference server",
    .description = "Answers /baseline11, /echo, /delay/MS, /status/CODE, /bytes/N and /ws, in "
                   "plain text and over TLS. Prints each URL once it listens, and runs until "
                   "Ctrl-C or SIGTERM.",
    .examples = {{"tactus serve", "Listen on 127.0.0.1, ports 8080 and 8081"},
                 {"tactus serve --port 0 --tls-port off -t 1", "One free port and one thread"},
                 {"tactus serve --bind 0.0.0.0 --cert chain.pem --key key.pem",
                  "Take load from other machines"}},
    .groups = {&GROUP},
    .own_bytes = sizeof(ServeOptions),
    .run = run,
};
