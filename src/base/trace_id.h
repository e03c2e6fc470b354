/* The id of a trace, and the header that carries it, as in W3C Trace Context. */
#pragma once

#include "base/span.h"

/* All zeros is none, which is also the one id that the standard forbids. */
typedef struct {
    uint64_t high, low;
} TraceId;

enum { TRACE_ID_DIGITS = 32, TRACEPARENT_BYTES = 55 };

#define TRACEPARENT_NAME "traceparent"

static inline bool trace_id_is_set(TraceId id)
{
    return id.high | id.low;
}

/* Each writes lower-case hexadecimal with no NUL. The header's value says that it is sampled. */
void trace_id_put(TraceId id, char out[TRACE_ID_DIGITS]);
void trace_id_put_parent(TraceId id, char out[TRACEPARENT_BYTES]);

/* Reads what trace_id_put writes. */
bool trace_id_parse(Span text, TraceId *id);

/* One thread's ids. None repeats, and two makers share one only by a chance of 1 in 2^64. */
typedef struct {
    uint64_t high, state;
} TraceIdMaker;

/* Seeded by the kernel and not by --seed, since a repeated run must not repeat its ids. */
TraceIdMaker trace_id_maker(void);
TraceId trace_id_next(TraceIdMaker *maker);
