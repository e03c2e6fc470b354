/*
 * A route is a path with ":id" for whatever names one thing among many, as in /items/:id. A list or
 * a log may have any number of routes, and a result has few rows, so the busiest routes get them.
 */
#pragma once

#include "request/source.h"

/* Appends the route of a request target. It has no query, and may still hold a secret. */
void route_append(Buffer *out, Span target);

/*
 * Counts routes in bounded memory. When it is full it forgets the rarer half, so a route that has
 * one request in 8,192 is sure to stay, and the counts are exact for up to 16,384 routes.
 */
typedef struct RouteRows RouteRows;

RouteRows *route_rows_new(void);
void route_rows_free(RouteRows *rows);

void route_rows_count(RouteRows *rows, Span route);

/* Whether every route so far could have a row of its own. */
bool route_rows_all_fit(const RouteRows *rows);

/*
 * Ends the counting. Gives the number of rows, and their `names` for free(): printable, without
 * credentials, in the order of their first requests, and then "other" if any route is left.
 */
unsigned route_rows_choose(RouteRows *rows, char *names[static SOURCE_MAX_ENTRIES]);

/* After that: the row of a route. */
uint16_t route_rows_find(const RouteRows *rows, Span route);
