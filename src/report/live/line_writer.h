/* Lines on their way to a descriptor, written by a thread of their own so that nobody waits. */
#pragma once

#include <pthread.h>

#include "base/span.h"

typedef struct Outlet Outlet;

/* Takes over the descriptor. NULL, with errno set and the descriptor closed, without a thread. */
Outlet *outlet_open(int descriptor);

void outlet_send(Outlet *outlet, Span lines);

/* Whether so much is waiting that the sender should hold back. */
bool outlet_is_full(Outlet *outlet);

/* Whether the reader has closed its pipe. */
bool outlet_is_deserted(Outlet *outlet);

/*
 * Waits for what was sent, for as long as the reader takes some of it every `patience_ns`, and
 * frees. Gives 0 if all was written, ETIMEDOUT if the reader stalled, or the errno of the failure.
 */
int outlet_close(Outlet *outlet, int64_t patience_ns);

/* Starts a thread that takes no signal. False with errno set. */
bool outlet_start_thread(pthread_t *thread, void *(*work)(void *), void *argument);
