/* This machine, with UDP sockets in place of TCP's, for a protocol on datagrams. */
#pragma once

#include "load/platform.h"

Platform datagram_platform(void);
