/*
 * The kernel's sockets, with fewer system calls for a busy thread. epoll still says which sockets
 * have news, but several small reads or sends go to the kernel together, through io_uring. A thread
 * with one thing to do at a time, or with large messages, makes the same calls as it would without.
 */
#pragma once

#include "net/transport.h"

/* Where io_uring is not allowed, this is socket_transport_open. NULL with an error. */
Transport *uring_transport_open(Error *error);
