/* What a request asks of the reference server. Pure: a method and a target in, a decision out. */
#pragma once

#include "base/span.h"

enum { ROUTE_MAX_DELAY_MS = 60000 };
#define ROUTE_MAX_BYTES (INT64_C(1) << 32)

typedef enum {
    ROUTE_REFUSED, /* answered with `refusal` */
    ROUTE_INDEX,
    ROUTE_SUM,
    ROUTE_ECHO,
    ROUTE_DELAY,
    ROUTE_STATUS,
    ROUTE_BYTES,
    ROUTE_WEBSOCKET,
    ROUTE_EVENTS,
    ROUTE_CHAT,
    ROUTE_COMPLETION,
} RouteKind;

typedef struct {
    uint16_t status;
    const char *fields; /* whole lines, or NULL */
    const char *text;   /* the body */
} Refusal;

typedef struct {
    RouteKind kind;
    bool is_head;
    int64_t number; /* the sum so far, or the one in the path */
    const Refusal *refusal;
} Route;

Route route_find(Span method, Span target);

/* Adds a whole number, which may have a sign, to a ROUTE_SUM; refuses the route if it cannot. */
void route_add(Route *route, Span number);

static inline void route_refuse(Route *route, const Refusal *refusal)
{
    route->kind = ROUTE_REFUSED;
    route->refusal = refusal;
}

static inline bool route_streams(Route route)
{
    return route.kind >= ROUTE_EVENTS;
}

/* What ROUTE_INDEX says. */
extern const char ROUTE_INDEX_TEXT[];
