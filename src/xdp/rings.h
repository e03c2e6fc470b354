/*
 * The AF_XDP sockets of one interface, and the frames that they share with the kernel.
 *
 * The card chooses the queue that a packet comes by, and a socket hears only one queue. So each
 * thread has a socket on every queue, and the filter picks the thread. A thread sends on just one.
 */
#pragma once

#include <poll.h>

#include "xdp/filter.h"
#include "xdp/tables.h"

/* A frame has room for no more than this, so TCP asks for no more on a link with jumbo frames. */
enum { RINGS_MTU_BYTES = 1500 };

/* The most frames that the kernel sends for one call, when it has to copy. */
enum { RINGS_BATCH = 32 };

typedef struct Rings Rings;
typedef struct ThreadRings ThreadRings;

/* Opens the sockets and adds them to the filter. NULL, with errno, on failure. */
Rings *rings_open(const Interface *interface, const Filter *filter);
void rings_close(Rings *rings);

/* One thread's part, on which only that thread may make the calls below. */
ThreadRings *rings_of_thread(Rings *rings, uint32_t thread);

/* Gives the stack every frame that has come. Returns the oldest one's stamp, or NEVER_NS. */
int64_t rings_receive(ThreadRings *own, TcpStack *stack);

/* Where the stack puts its frames. A full batch of them is sent when room for more is asked for. */
TcpWire rings_wire(ThreadRings *own);

/* Lets the wire take a few hundred more frames. Without a limit, sends could starve reads. */
void rings_allow(ThreadRings *own);

/* Sends the frames that were put on the wire. False if some still wait for another call. */
bool rings_send(ThreadRings *own);

/* Fills in one entry for each queue, on which poll waits for frames. */
void rings_watch(const ThreadRings *own, struct pollfd *entries);

/* How many packets for this thread were dropped so far, because the rings had no room. */
uint64_t rings_dropped(const ThreadRings *own);
