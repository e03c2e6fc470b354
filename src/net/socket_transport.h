/* The transport of the kernel's sockets. */
#pragma once

#include "net/transport.h"

/* With edge-triggered epoll and the kernel's receive stamps. NULL with an error. */
Transport *socket_transport_open(Error *error);

/* Likewise, with the calls for a server, and without the stamps that it has no use for. */
Transport *socket_transport_open_server(Error *error);

/*
 * Has only `send`, `receive` (without stamps) and `close`, for descriptors that their owner makes
 * and waits for by itself. It has no state, so every thread may use it.
 */
extern Transport BARE_SOCKETS;
