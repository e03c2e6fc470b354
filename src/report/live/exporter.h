/*
 * --prometheus: serves /metrics from a thread of its own. Whatever its clients do, that thread
 * holds a few descriptors and takes a small share of one CPU, and no worker ever waits for it.
 */
#pragma once

#include "net/address.h"
#include "report/live/exposition.h"

typedef struct Exporter Exporter;

/* Listens, and fills in a port of 0. NULL with an error if it cannot. */
Exporter *exporter_open(Address *address, const ExpositionLabels *labels, Error *error);

/* For one run after another. */
RunObserver exporter_observer(Exporter *exporter);

/*
 * How much longer to stay, so that a scraper that has been coming regularly gets the final figures.
 * 0 once it has them, or if none is expected soon.
 */
int64_t exporter_linger_ns(Exporter *exporter);

/* Harmless on NULL. */
void exporter_close(Exporter *exporter);
