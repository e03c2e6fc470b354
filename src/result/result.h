/* All that a run found. Every report is a view of this, and a saved result reads back into it. */
#pragma once

#include <jansson.h>

#include "net/tls.h"
#include "result/timeline.h"
#include "result/verdict.h"

/* A double that does not exist is NAN here and null in JSON. Strings are owned, and may be NULL. */

/*
 * The raw material of the rates and the verdict, saved so that merged shards are judged like one
 * run. X(name, how shards and threads combine: evidence_sum or fmax)
 */
#define EVIDENCE(X)                                                                                \
    X(span_due, evidence_sum)     /* requests that fell due in the span of rate_ratio */           \
    X(span_arrived, evidence_sum) /* responses that arrived in it */                               \
    X(span_arrived_ok, evidence_sum)                                                               \
    X(window_arrived, evidence_sum) /* responses that arrived in the whole window */               \
    X(window_arrived_ok, evidence_sum)                                                             \
    X(lag_sum_us, evidence_sum) /* these two also cover requests that were never sent */           \
    X(queue_sum_us, evidence_sum)                                                                  \
    X(doubt_sum_us,                                                                                \
      evidence_sum) /* service that may be our delay in looking; counted as lag too */             \
    X(cut_off_service_sum_us, evidence_sum) /* of requests shed in flight */                       \
    X(first_count, evidence_sum) /* the run's first requests, which met an idle server */          \
    X(first_service_sum_us, evidence_sum)                                                          \
    X(full_count, evidence_sum) /* requests in flight while another waited for a connection */     \
    X(full_service_sum_us, evidence_sum)                                                           \
    X(late_reads, evidence_sum) /* responses whose time may include our delay in reading them */   \
    X(stray_messages, evidence_sum) /* WebSocket messages that answered no request */              \
    X(longest_pause_us, fmax)     /* the longest that a thread did not run when it should have */  \
    X(busiest_thread_share, fmax) /* of the window, spent working rather than waiting */           \
    X(unread_share,                                                                                \
      fmax) /* of its connections' time, spent holding a response that we had not read */          \
    X(outage_share, fmax)   /* of the window, with no connection up */                             \
    X(depth_withheld, fmax) /* streams on a connection that were asked for and not allowed */      \
    X(script_share, fmax)   /* of the window, spent in the script by one thread */

typedef struct {
#define X(name, combine) double name;
    EVIDENCE(X)
#undef X
} Evidence;

/* The part of the settings that the verdict and the reports reason about. For a shard, its share.
 */
typedef struct {
    bool closed;
    double rate_start, rate_end; /* a second; equal unless it ramps; 0 in closed loop */
    uint32_t connections, threads;
    uint32_t depth; /* requests in flight on one connection */
} LoadShape;

typedef struct {
    uint64_t established; /* at the start */
    uint64_t answered;    /* how many ever got a response */
    uint64_t reconnects, retries;
    char *address;                   /* where they went */
    double connect_us, handshake_us; /* of the first */
} ConnectionFacts;

typedef struct {
    double cpu_usec; /* over the window */
    double max_rss_bytes;
    char *cpu_model, *kernel, *host;
    uint32_t cpu_count;
} GeneratorFacts;

typedef struct {
    bool asked; /* false: nobody named a server, and `server` is null */
    double cpu_usec, cpu_per_req_us, peak_memory_bytes;
    char *source; /* how each was read */
    char *reason; /* why one is missing */
} ServerCost;

typedef struct {
    char *name;
    Tally tally;
} Entry;

typedef struct {
    /* From whoever asked for the run. */
    char *version, *url, *method; /* the URL has no password */
    json_t *config;               /* every setting that shaped the load, without credentials */
    char *fingerprint;            /* of all that shapes the load */
    ServerCost server;

    /* From the engine. */
    LoadShape shape;
    uint32_t shard_index, shard_count; /* 0 of 1 for a whole run */
    int64_t start_unix_ns;             /* of the window */
    int64_t start_late_ns;             /* how long after --start-at the pool was ready */
    int64_t duration_ns;
    bool interrupted;
    uint64_t scheduled; /* from the schedule, not from the outcomes, which must add up to it */
    Tally tally;
    char *cause_details[CAUSE_COUNT]; /* printable words on the first of each cause */
    ConnectionFacts connections;
    char *protocol;
    TlsFacts tls;
    GeneratorFacts generator;
    Entry *entries; /* none for a single request */
    unsigned entry_count;
    Timeline timeline;
    Stretch last_interval; /* the last full one; all zeros if there was none */
    Evidence evidence;

    /* From verdict_judge. */
    double target_rate, achieved_rate, rate_ratio;
    double ok_rate; /* like achieved_rate, for ok responses alone */
    Verdict verdict;
} Result;

/* An empty result: of one shard in one, with NAN for every figure that may not exist. */
Result *result_new(void);
void result_free(Result *result);

void evidence_add(Evidence *sum, const Evidence *part);
