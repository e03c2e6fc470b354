#include "result/json/layout.h"

#define FIELD_OF(Struct, name, kind, member)                                                       \
    {                                                                                              \
        name, FIELD_##kind, offsetof(Struct, member), sizeof(((Struct *)0)->member)                \
    }
#define FIELD(...) FIELD_OF(Result, __VA_ARGS__)

const Field TARGET_FIELDS[] = {FIELD("url", TEXT, url), FIELD("method", TEXT, method), {0}};

const Field IDENTITY_FIELDS[] = {
    FIELD("tactus_version", TEXT, version),
    FIELD("fingerprint", TEXT, fingerprint),
    FIELD("protocol", TEXT, protocol),
    FIELD("interrupted", FLAG, interrupted),
    FIELD("start_unix_ns", I64, start_unix_ns),
    FIELD("duration_ns", I64, duration_ns),
    {0},
};

const Field RATE_FIELDS[] = {
    FIELD("target_rate", FIGURE, target_rate),
    FIELD("achieved_rate", FIGURE, achieved_rate),
    FIELD("ok_rate", FIGURE, ok_rate),
    FIELD("rate_ratio", FIGURE, rate_ratio),
    {0},
};

const Field SHAPE_FIELDS[] = {
    FIELD("closed", FLAG, shape.closed),
    FIELD("rate_start", NUMBER, shape.rate_start),
    FIELD("rate_end", NUMBER, shape.rate_end),
    FIELD("connections", U32, shape.connections),
    FIELD("threads", U32, shape.threads),
    FIELD("depth", U32, shape.depth),
    {0},
};

const Field SHARD_FIELDS[] = {
    FIELD("index", U32, shard_index),
    FIELD("count", U32, shard_count),
    FIELD("start_late_ns", I64, start_late_ns),
    {0},
};

const Field CONNECTION_FIELDS[] = {
    FIELD("established", U64, connections.established),
    FIELD("answered", U64, connections.answered),
    FIELD("reconnects", U64, connections.reconnects),
    FIELD("retries", U64, connections.retries),
    FIELD("address", TEXT, connections.address),
    FIELD("connect_us", FIGURE, connections.connect_us),
    FIELD("handshake_us", FIGURE, connections.handshake_us),
    {0},
};

const Field TLS_FIELDS[] = {
    FIELD("version", CHARS, tls.version),
    FIELD("cipher", CHARS, tls.cipher),
    FIELD("records", CHARS, tls.records),
    FIELD("alpn", CHARS, tls.alpn),
    FIELD("subject", CHARS, tls.subject),
    FIELD("issuer", CHARS, tls.issuer),
    FIELD("expires", CHARS, tls.expires),
    FIELD("resumed", FLAG, tls.resumed),
    {0},
};

const Field GENERATOR_FIELDS[] = {
    FIELD("cpu_usec", FIGURE, generator.cpu_usec),
    FIELD("max_rss_bytes", NUMBER, generator.max_rss_bytes),
    FIELD("cpu_model", TEXT, generator.cpu_model),
    FIELD("cpu_count", U32, generator.cpu_count),
    FIELD("kernel", TEXT, generator.kernel),
    FIELD("host", TEXT, generator.host),
    {0},
};

const Field SERVER_FIELDS[] = {
    FIELD("cpu_usec", FIGURE, server.cpu_usec),
    FIELD("cpu_per_req_us", FIGURE, server.cpu_per_req_us),
    FIELD("peak_memory_bytes", NUMBER, server.peak_memory_bytes),
    FIELD("source", TEXT, server.source),
    FIELD("reason", TEXT, server.reason),
    {0},
};

const Field EVIDENCE_FIELDS[] = {
#define X(name, combine) FIELD(#name, FIGURE, evidence.name),
    EVIDENCE(X)
#undef X
        {0},
};

const Field COUNTS_FIELDS[] = {
    FIELD_OF(Counts, "bytes", U64, bytes),
    FIELD_OF(Counts, "bytes_sent", U64, bytes_sent),
    FIELD_OF(Counts, "max_schedule_lag_us", U64, max_schedule_lag_us),
    {0},
};

const Field GATE_FIELDS[] = {
    FIELD_OF(GateCheck, "name", TEXT, name),     FIELD_OF(GateCheck, "passed", FLAG, passed),
    FIELD_OF(GateCheck, "limit", FIGURE, limit), FIELD_OF(GateCheck, "value", FIGURE, value),
    FIELD_OF(GateCheck, "detail", TEXT, detail), {0},
};

void stretch_columns(Stretch *stretch, Column columns[STRETCH_COLUMNS])
{
    Counts *counts = &stretch->counts;
    *columns++ = (Column){"start_ns", (uint64_t *)&stretch->start_ns};
    *columns++ = (Column){"end_ns", (uint64_t *)&stretch->end_ns};
    *columns++ = (Column){"due", &stretch->due};
    *columns++ = (Column){"arrived", &stretch->arrived};
    *columns++ = (Column){"arrived_ok", &stretch->arrived_ok};
    for (unsigned i = 0; i < OUTCOME_COUNT; i++)
        *columns++ = (Column){OUTCOME_KEYS[i], &counts->outcomes[i]};
    for (unsigned i = 0; i < ERROR_KIND_COUNT; i++)
        *columns++ = (Column){ERROR_KIND_KEYS[i], &counts->errors[i]};
    *columns++ = (Column){"bytes", &counts->bytes};
    *columns++ = (Column){"bytes_sent", &counts->bytes_sent};
    *columns = (Column){"max_schedule_lag_us", &counts->max_schedule_lag_us};
}
