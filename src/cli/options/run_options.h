/* The options of a run, in groups that any command may take. */
#pragma once

#include "cli/options/options.h"
#include "load/log_queue.h"
#include "net/tls.h"

typedef enum { FORMAT_TEXT, FORMAT_JSON, FORMAT_WRK } ReportFormat;

typedef struct {
    bool set;
    double start, end; /* a second; they differ on a ramp */
} RateOption;

typedef struct {
    uint32_t index, count; /* a count of 0: not sharded */
} ShardOption;

typedef struct {
    bool set;
    uint64_t value;
} SeedOption;

/* Zero or NULL is "not given" unless noted. A command may change these before runner_open. */
typedef struct {
    /* LOAD_OPTIONS */
    RateOption rate;
    Stages stages;
    bool closed;
    uint64_t connections, max_connections, threads, requests;
    int64_t duration_ns; /* without it or `requests`, a runner takes 10 s */
    int64_t warmup_ns;
    uint64_t idle;
    int64_t ramp_up_ns;
    unsigned poisson;
    int64_t timeout_ns, deadline_ns;
    int64_t hold_ns;
    bool deadline_abort, omit_timeouts;
    SeedOption seed;
    const char *cpus;

    /* REQUEST_OPTIONS and EXPECT_OPTIONS. The runner fills in the rest of `source`. */
    SourceSpec source;

    /* JOURNEY_OPTIONS, besides those in `source` */
    uint64_t users;
    bool own_connections;

    /* CONNECTION_OPTIONS */
    bool no_keepalive, http2, http3, websocket, ws_binary;
    uint64_t requests_per_connection, pipeline, streams, address_span;
    const char *ws_message, *connect_to, *unix_socket, *bind, *interface, *proxy;
    unsigned engine; /* an Engine */

    /* TLS_OPTIONS. The runner fills in the host and the protocol. */
    TlsClientSettings tls;

    /* SERVER_OPTIONS */
    uint64_t server_pid;
    const char *server_cgroup, *serve, *server_cpus;
    int64_t server_start_ns;
    char *const *server_command; /* no option: words, then NULL, for a command to set */

    /* GATE_OPTIONS */
    int64_t slo_p99_ns;
    Strings slos, max_error_rates;
    double min_rate_ratio; /* NAN when not given */

    /* JUNIT_OPTIONS and TITLE_OPTIONS, which commands that read results take too */
    const char *junit_path, *title;

    /* MONITOR_OPTIONS */
    Strings abort_rules, tags;
    const char *prometheus;

    /* OUTPUT_OPTIONS */
    ReportFormat format; /* --json sets it too */
    const char *output;
    bool spectrum, uncorrected;
    const char *hdr_path, *html_path;

    /* PROGRESS_OPTIONS */
    bool plain, dashboard, quiet;
    int64_t interval_ns, refresh_ns;
    const char *timeseries_path;
    bool timeseries_histogram;

    /* EVIDENCE_OPTIONS, besides `source.trace` */
    const char *failures_folder, *log_path;
    LogFilter log_only;

    /* SHARD_OPTIONS */
    ShardOption shard;
    int64_t start_at_unix_ns;

    bool debug, version; /* the run command's own */
    bool help;           /* every command's */
    const char *ignored; /* where other tools' flags go that change nothing here */
    bool ignored_flag;
} RunOptions;

extern const OptionGroup EVIDENCE_OPTIONS;
extern const OptionGroup LOAD_OPTIONS, REQUEST_OPTIONS, JOURNEY_OPTIONS, LLM_OPTIONS, GRPC_OPTIONS,
    EXPECT_OPTIONS, CONNECTION_OPTIONS, TLS_OPTIONS, SERVER_OPTIONS, GATE_OPTIONS, OUTPUT_OPTIONS,
    JUNIT_OPTIONS, TITLE_OPTIONS, MONITOR_OPTIONS, PROGRESS_OPTIONS, SHARD_OPTIONS;

/* All of them but the last, for a Command's `groups`. One that is left out keeps its presets. */
#define RUN_OPTION_GROUPS                                                                          \
    &LOAD_OPTIONS, &REQUEST_OPTIONS, &JOURNEY_OPTIONS, &LLM_OPTIONS, &GRPC_OPTIONS,                \
        &EXPECT_OPTIONS, &CONNECTION_OPTIONS, &TLS_OPTIONS, &SERVER_OPTIONS, &GATE_OPTIONS,        \
        &JUNIT_OPTIONS, &OUTPUT_OPTIONS, &TITLE_OPTIONS, &EVIDENCE_OPTIONS, &PROGRESS_OPTIONS,     \
        &MONITOR_OPTIONS
