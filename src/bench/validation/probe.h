/* One request at a time over one connection, with a deadline on every wait. */
#pragma once

#include "bench/validation/validate.h"

typedef struct {
    const ValidationSpec *spec;
    AddressList addresses; /* after the first connection, only the one that answered */
    LinkIo *io;
    Link link;
    int64_t deadline_ns;
    bool timed_out;    /* since probe_begin */
    bool got_response; /* ever */
} Probe;

typedef struct {
    unsigned status;
    Buffer content_type;
    Buffer body;
    bool encoded;
} ProbeResponse;

enum { PROBE_MAX_CUTS = 8, PROBE_MAX_BODY_BYTES = 1024 * 1024 };

typedef struct {
    Buffer bytes;
    size_t cuts[PROBE_MAX_CUTS]; /* ascending offsets at which to pause between writes */
    size_t cut_count;
} ProbeRequest;

/* Resolves the name. Call probe_close whether or not it succeeds. */
bool probe_open(Probe *probe, const ValidationSpec *spec, Error *error);
void probe_close(Probe *probe);

/* Starts the time that one check may take. */
void probe_begin(Probe *probe);

/* Makes a new connection, with its handshake, in place of any earlier one. */
bool probe_connect(Probe *probe, Error *error);

/* The second half of that, which a tunnel needs again: opens the link, with any TLS. */
bool probe_shake_hands(Probe *probe, int fd, Error *error);

/* False once the server has closed the connection, or has said that it will. */
bool probe_is_connected(const Probe *probe);

/* Waits a while for the link to be ready. False once the time for `what` is up. */
bool probe_wait(Probe *probe, const char *what, Error *error);

/* Gives false, and words for a failure of the link. */
bool probe_fail_with(const Probe *probe, Cause cause, Error *error);

/* Sends and reads at once. Free `*response`, which starts as all zeros, also after a failure. */
bool probe_exchange(Probe *probe, const ProbeRequest *request, ProbeResponse *response,
                    Error *error);
void probe_response_free(ProbeResponse *response);
