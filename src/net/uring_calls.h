/*
 * Several sends or receives for the price of one system call, through io_uring. None of them waits,
 * so each has ended, in order, when the function returns, and the kernel keeps nothing in between.
 */
#pragma once

#include <sys/socket.h>

enum { URING_CALLS_MAX = 32 };

typedef struct Uring Uring;

/* NULL where the build, the kernel or a seccomp filter does not allow io_uring. */
Uring *uring_open(void);
void uring_close(Uring *ring);

/* A send of `bytes`, or a recvmsg if it has a `message`. */
typedef struct {
    int fd;
    int result; /* a count of bytes, or minus an errno */
    struct iovec bytes;
    struct msghdr *message;
} UringCall;

/* Makes up to URING_CALLS_MAX calls, and sets the result of each. */
void uring_call(Uring *ring, UringCall *calls, unsigned count);
