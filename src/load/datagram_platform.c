#include "load/datagram_platform.h"

#include "net/socket_transport.h"

static Transport *open_transport(__attribute__((unused)) Platform *platform, Error *error)
{
    return socket_transport_open_datagrams(error);
}

Platform datagram_platform(void)
{
    Platform platform = SYSTEM_PLATFORM;
    platform.open_transport = open_transport;
    return platform;
}
