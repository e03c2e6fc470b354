/* The reference server's responder on one end of a socket pair, with no waiting. */
#pragma once

#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "serve/responder.h"

enum { RIG_MAX_OUTPUT_BYTES = 2 * 1024 * 1024, RIG_READ_BYTES = 64 * 1024 };

typedef struct {
    Buffer output; /* stops a little past the limit */
    ResponderPhase phase;
} RigOutcome;

static inline void rig_drain(Outlet *outlet, int fd, Buffer *output)
{
    do {
        if (link_flush(outlet->link, outlet->io) != CAUSE_NONE)
            abort();
        for (ssize_t length;
             (length = read(fd, buffer_reserve(output, RIG_READ_BYTES), RIG_READ_BYTES)) > 0;)
            output->length += (size_t)length;
    } while (link_is_blocked(outlet->link));
}

static inline RigOutcome rig_respond(Outlet *outlet, Span requests, size_t piece_bytes)
{
    int ends[2];
    Link link;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) != 0 ||
        link_open(&link, outlet->io, ends[0], NULL) != CAUSE_NONE)
        abort();
    Responder responder;
    responder_init(&responder);
    Buffer output = {0}, piece = {0};
    Span input = {0};
    while (!responder_has_ended(&responder) && output.length < RIG_MAX_OUTPUT_BYTES &&
           (requests.length || input.length || responder.phase != RESPONDER_READING)) {
        if (!input.length) {
            buffer_free(&piece);
            buffer_append(&piece, span_take(&requests, piece_bytes));
            input = buffer_span(&piece);
        }
        outlet_begin_turn(outlet, &link);
        if (responder.phase == RESPONDER_DELAYING)
            responder_end_delay(&responder, outlet, INT64_MAX);
        responder_take(&responder, outlet, &input);
        rig_drain(outlet, ends[1], &output);
    }
    RigOutcome outcome = {output, responder.phase};
    responder_close(&responder, outlet);
    link_close(&link, outlet->io);
    close(ends[1]);
    buffer_free(&piece);
    return outcome;
}
