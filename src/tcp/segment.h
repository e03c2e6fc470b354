/* A TCP segment, and its form on the wire: Ethernet, IPv4 or IPv6, and TCP (RFC 9293, 3.1). */
#pragma once

#include "tcp/flow.h"
#include "tcp/ranges.h"
#include "tcp/stack.h"

enum { FLAG_FIN = 1, FLAG_SYN = 2, FLAG_RST = 4, FLAG_PSH = 8, FLAG_ACK = 16 };

enum { TCP_SACK_BLOCKS_MAX = 4 };

/* "Local" in the flow is this stack, whichever way the segment goes. */
typedef struct {
    TcpFlow flow;
    MacAddress neighbour;
    uint16_t window; /* not scaled */
    uint32_t sequence, acknowledgement;
    uint32_t payload_bytes;
    uint8_t flags;

    /* The options of a SYN. */
    bool has_scale, permits_sack;
    uint8_t scale;
    uint16_t mss_bytes; /* 0 if it is not given */

    /* The option of any other segment: stretches that have come ahead of a gap (RFC 2018). */
    uint8_t sack_count;
    const TcpRange *sacks;

    const uint8_t *payload; /* of a parsed segment, in its frame */
} TcpSegment;

/* How many sequence numbers it takes up. A SYN and a FIN take one each. */
static inline uint32_t tcp_segment_length(const TcpSegment *segment)
{
    return segment->payload_bytes + !!(segment->flags & FLAG_SYN) + !!(segment->flags & FLAG_FIN);
}

/* The IP and TCP headers together, without options. */
static inline uint32_t tcp_header_bytes(const TcpFlow *flow)
{
    return tcp_host_is_v4(&flow->remote) ? 40 : 60;
}

static inline uint32_t tcp_option_bytes(const TcpSegment *segment)
{
    if (segment->flags & FLAG_SYN)
        return 4u * (unsigned)(!!segment->mss_bytes + segment->has_scale + segment->permits_sack);
    return segment->sack_count ? 4 + 8u * segment->sack_count : 0;
}

/* Where the payload goes in a frame. */
static inline uint32_t tcp_payload_offset(const TcpSegment *segment)
{
    return TCP_ETHERNET_BYTES + tcp_header_bytes(&segment->flow) + tcp_option_bytes(segment);
}

/* False unless the frame is whole, valid TCP for `config->mac`. `sacks` is room for its blocks. */
bool tcp_segment_parse(const TcpConfig *config, const uint8_t *frame, size_t frame_bytes,
                       TcpSegment *segment, TcpRange sacks[static TCP_SACK_BLOCKS_MAX]);

/* A router's report that a segment of ours was too big for the path (RFC 1191 and RFC 8201). */
typedef struct {
    TcpFlow flow;
    uint32_t sequence, mtu_bytes;
} TcpTooBig;

bool tcp_too_big_parse(const uint8_t *frame, size_t frame_bytes, TcpTooBig *report);

/* The least that a path of this version of IP is taken to carry. */
static inline uint32_t tcp_least_mtu_bytes(const TcpFlow *flow)
{
    return tcp_host_is_v4(&flow->remote) ? 576 : 1280;
}

/* Writes the headers before a payload that is already in place. Returns the frame's length. */
size_t tcp_segment_write(const TcpSegment *segment, MacAddress from, uint8_t *frame);
