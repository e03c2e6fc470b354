/*
 * Fails each connect after the twentieth as the kernel does when no local port is left. Narrowing
 * the real range would take privileges.
 */
#include <errno.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { PORTS = 20 };

static atomic_int connects;

int connect(int fd, const void *address, socklen_t length)
{
    if (++connects <= PORTS)
        return (int)syscall(SYS_connect, fd, address, length);
    errno = EADDRNOTAVAIL;
    return -1;
}
