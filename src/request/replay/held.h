/* A recorded request that will be sent, from its reading until its turn. */
#pragma once

#include "base/deadlines.h"
#include "base/span.h"

/* One allocation, for free(). */
typedef struct HeldRequest {
    Deadline time; /* as recorded, in Unix time */
    struct HeldRequest *next;
    uint32_t target_bytes, fields_bytes, body_bytes;
    uint8_t method; /* its place among those that are replayed */
    char bytes[];   /* the target, the header lines and the body */
} HeldRequest;

static inline Span held_bytes(const HeldRequest *held)
{
    return (Span){held->bytes, (size_t)held->target_bytes + held->fields_bytes + held->body_bytes};
}

static inline Span held_target(const HeldRequest *held)
{
    return (Span){held->bytes, held->target_bytes};
}
