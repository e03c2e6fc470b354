/* Takes the place of HTTP/3 in a build without its libraries, where no TLS can be made for it. */
#include "proto/client.h"

const Protocol HTTP3_CLIENT = {.name = "HTTP/3", .alpn = "h3"};
