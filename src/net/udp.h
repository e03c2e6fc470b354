/* One thread's UDP sockets: many datagrams to a system call, and a count of those that were lost.
 */
#pragma once

#include "net/cause.h"
#include "net/transport.h"

/* The most in one train that is sent, which every kernel with UDP_SEGMENT allows. */
enum { UDP_TRAIN_MAX_COUNT = 64, UDP_TRAIN_MAX_BYTES = 65000 };

typedef struct Udp Udp;

Udp *udp_new(void);
void udp_free(Udp *udp); /* harmless on NULL */

/* These do what the Transport's calls for datagrams promise. Close a socket with close(). */
int udp_connect(Udp *udp, const Address *to, const Address *source);
ssize_t udp_send(Udp *udp, int fd, Train train);
Trains udp_receive(Udp *udp, int fd, int64_t unix_offset_ns);
PacketCounts udp_counts(const Udp *udp);

/* The cause behind an errno from such a socket, which may have heard from its peer or not. */
Cause udp_cause(int number, bool was_answered, Error *detail);

/* Whether a QUIC server seems to listen there. It asks without beginning a handshake, and waits. */
bool udp_has_quic(const Address *address, int timeout_ms);
