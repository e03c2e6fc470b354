/* Where one thread's responses go, and how they are spelled. */
#pragma once

#include <time.h>

#include "net/link.h"

enum {
    OUTLET_TURN_BYTES =
        512 * 1024, /* of /bytes or events, before other connections get their turn */
    OUTLET_FILLER_BYTES = 64 * 1024,
};

typedef struct {
    LinkIo *io;
    Link *link;        /* the connection whose turn it is */
    size_t turn_bytes; /* of filler or events, put in this turn */
    time_t date_unix_s;
    char date_line[sizeof "Date: Thu, 01 Jan 1970 00:00:00 GMT\r\n"];
    char filler[OUTLET_FILLER_BYTES];
} Outlet;

Outlet *outlet_new(Transport *transport);
void outlet_free(Outlet *outlet);

/* Sets what the Date field says. Cheap while the second stays the same. */
void outlet_set_date(Outlet *outlet, time_t unix_s);

static inline void outlet_begin_turn(Outlet *outlet, Link *link)
{
    outlet->link = link;
    outlet->turn_bytes = 0;
}

/* Whether this connection should put no more until its next turn. */
static inline bool outlet_is_full(const Outlet *outlet)
{
    return link_is_blocked(outlet->link) || outlet->turn_bytes >= OUTLET_TURN_BYTES;
}

static inline void outlet_put(Outlet *outlet, Span bytes, LinkLifetime lifetime)
{
    if (bytes.length)
        link_put(outlet->link, outlet->io, bytes, lifetime);
}

typedef enum { FRAMING_LENGTH, FRAMING_CHUNKS, FRAMING_NONE } OutletFraming;

typedef struct {
    unsigned status;
    OutletFraming framing;
    uint64_t length;
    Span fields[2]; /* whole lines, 256 bytes at most in all */
} OutletHead;

void outlet_put_head(Outlet *outlet, const OutletHead *head);

/* An empty chunk ends the body. */
void outlet_put_chunk(Outlet *outlet, Span bytes, LinkLifetime lifetime);

/* Puts up to `length` bytes of filler, until the outlet is full, and returns how many. */
uint64_t outlet_put_filler(Outlet *outlet, uint64_t length);

enum { OUTLET_NUMBER_BYTES = 20 };

/* A number in decimal, at the end of `room`. printf would cost more than the rest of a response. */
Span outlet_number(char room[static OUTLET_NUMBER_BYTES], int64_t number);
