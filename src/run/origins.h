/* The way to each server that a run's requests name: its TLS context, and any proxy. */
#pragma once

#include "load/plan.h"
#include "net/tls.h"

/* All zeros is closed. */
typedef struct {
    PlanOrigin items[SOURCE_MAX_ORIGINS];
    Proxy proxies[SOURCE_MAX_ORIGINS];
} Origins;

/*
 * The plan has its source, and the destination of the run's URL without TLS or proxy. `proxy` may
 * be NULL. Close them after a failure too.
 */
bool origins_open(Origins *origins, const Plan *plan, const TlsClientSettings *tls,
                  const Url *proxy, Error *error);
void origins_close(Origins *origins);

/* Gives a destination its own context for this server, or none if that is in plain text. */
bool origins_open_tls(const Url *url, TlsClientSettings settings, const char *alpn,
                      Destination *destination, Error *error);
