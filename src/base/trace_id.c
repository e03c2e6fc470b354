#include "base/trace_id.h"

#include <stdlib.h>

#include "base/random.h"

static const char DIGITS[] = "0123456789abcdef";

static void put_half(uint64_t bits, char *out)
{
    for (int i = 15; i >= 0; i--, bits >>= 4)
        out[i] = DIGITS[bits & 15];
}

void trace_id_put(TraceId id, char out[TRACE_ID_DIGITS])
{
    put_half(id.high, out);
    put_half(id.low, out + 16);
}

void trace_id_put_parent(TraceId id, char out[TRACEPARENT_BYTES])
{
    out[0] = out[1] = out[53] = '0'; /* the version, and the first digit of the flags */
    out[2] = out[35] = out[52] = '-';
    out[54] = '1';
    trace_id_put(id, out + 3);
    put_half(random_at(id.low, 0) | 1, out + 36); /* the parent's id, which may not be 0 either */
}

bool trace_id_parse(Span text, TraceId *id)
{
    if (text.length != TRACE_ID_DIGITS)
        return false;
    *id = (TraceId){0};
    for (size_t i = 0; i < TRACE_ID_DIGITS; i++) {
        const char *digit = strchr(DIGITS, text.data[i]);
        if (!digit || !*digit)
            return false;
        uint64_t *half = i < 16 ? &id->high : &id->low;
        *half = *half << 4 | (uint64_t)(digit - DIGITS);
    }
    return trace_id_is_set(*id);
}

TraceIdMaker trace_id_maker(void)
{
    TraceIdMaker maker;
    arc4random_buf(&maker, sizeof maker);
    maker.high += !maker.high;
    return maker;
}

/*
 * The low half never repeats. Both halves change, since samplers decide by either, and viewers show
 * only the first digits. Where the low half is 0 the high one is the maker's, which is not.
 */
TraceId trace_id_next(TraceIdMaker *maker)
{
    uint64_t low = random_next(&maker->state);
    return (TraceId){maker->high ^ low * UINT64_C(0x9e3779b97f4a7c15), low};
}
