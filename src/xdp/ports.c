#include "xdp/ports.h"

#include <stdlib.h>

#include "base/file.h"
#include "base/kernel_file.h"
#include "base/memory.h"

enum { LOWEST_PORT = 1024, PORT_COUNT = 65536, FEWEST_PORTS = 1024 };

/*
 * Marks the ports that a setting lists. One reads "32768 60999" and the other "80,9000-9100", so
 * any separator but a comma joins the two ends of a range. Both hold for IPv6 too.
 */
static bool mark_ports(const char *path, bool *is_kernels, bool mark, Error *error)
{
    Buffer content = {0};
    bool was_read = file_read(path, KERNEL_FILE_LIMIT_BYTES, &content, error);
    char *rest = (char *)buffer_text(&content);
    while (was_read && *rest >= '0' && *rest <= '9') {
        unsigned long port = strtoul(rest, &rest, 10);
        unsigned long last = *rest == '-' || *rest == '\t' ? strtoul(rest + 1, &rest, 10) : port;
        for (; port <= last && port < PORT_COUNT; port++)
            is_kernels[port] = mark;
        rest += *rest == ',';
    }
    buffer_free(&content);
    return was_read;
}

bool ports_share(uint32_t threads, PortShares *shares, Error *error)
{
    bool *is_kernels = memory_new(PORT_COUNT, sizeof *is_kernels);
    bool known = mark_ports("/proc/sys/net/ipv4/ip_local_port_range", is_kernels, true, error) &&
                 mark_ports("/proc/sys/net/ipv4/ip_local_reserved_ports", is_kernels, false, error);
    uint32_t first = 0, longest = 0;
    for (uint32_t port = LOWEST_PORT, run = 0; port < PORT_COUNT; port++) {
        run = is_kernels[port] ? 0 : run + 1;
        if (run > longest) {
            longest = run;
            first = port + 1 - run;
        }
    }
    free(is_kernels);
    *shares = (PortShares){.first = first, .each = longest / threads};
    if (known && longest < FEWEST_PORTS)
        return error_set(error,
                         "--engine xdp needs ports that the kernel will not use, and "
                         "net.ipv4.ip_local_port_range leaves only %u: set some aside, as with "
                         "sysctl -w net.ipv4.ip_local_reserved_ports=1024-32767",
                         longest);
    return known;
}
