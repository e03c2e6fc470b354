/*
 * What is known about one connection, in two parts. TcpConnection is the little that must last
 * while it is idle. TcpTraffic is borrowed only while there is something to send, acknowledge,
 * read, report or time. Names in brackets are those of RFC 9293.
 */
#pragma once

#include "tcp/ring.h"
#include "tcp/segment.h"
#include "tcp/wheel.h"

/*
 * STATE_OPEN stands for six states of the RFC, which differ only in how far each side's FIN is:
 *
 *                    our FIN: none   queued or sent       acknowledged
 *     the peer's: none  ESTABLISHED  FIN-WAIT-1           FIN-WAIT-2
 *             received  CLOSE-WAIT   CLOSING or LAST-ACK  (no longer open)
 */
typedef enum {
    STATE_CLOSED, /* no frame can reach it, though the caller may still hold it */
    STATE_SYN_SENT,
    STATE_SYN_RECEIVED,
    STATE_OPEN,
    STATE_TIME_WAIT,
} TcpState;

typedef enum {
    HOLDER_NOBODY,       /* a free slot */
    HOLDER_HALF_OPEN,    /* a listener, until the handshake ends */
    HOLDER_ACCEPT_QUEUE, /* a listener, until tcp_accept */
    HOLDER_CALLER,
    HOLDER_CLOSE_QUEUE, /* the caller has closed it, and its FIN awaits its turn */
    HOLDER_STACK,       /* the caller has closed it, and the stack is finishing */
    HOLDER_TIME_WAIT,   /* only the flow is still reserved */
} TcpHolder;

typedef struct TcpTraffic TcpTraffic;

typedef struct {
    TcpFlow flow;
    MacAddress neighbour;
    uint16_t mss_bytes; /* the largest payload that we send */
    uint32_t chain;     /* for table.c */
    union {
        void *owner;    /* with HOLDER_CALLER */
        ListNode queue; /* with either HOLDER_..._QUEUE, and with HOLDER_TIME_WAIT */
    };
    TcpTraffic *traffic; /* NULL while it is idle */
    int socket;

    uint32_t unacknowledged;    /* [SND.UNA] */
    uint32_t send_next;         /* [SND.NXT], which a retransmission does not move back */
    uint32_t peer_window_bytes; /* [SND.WND] */
    uint32_t peer_window_news;  /* [SND.WL1] the segment that last set that window */
    uint32_t receive_next;      /* [RCV.NXT] */
    uint32_t promised_end;      /* the end of the window that we last advertised */

    uint32_t congestion_bytes, threshold_bytes; /* cwnd and ssthresh of RFC 5681 */
    uint32_t round_trip_us, deviation_us;       /* SRTT and RTTVAR of RFC 6298; 0 if unmeasured */
    uint32_t since_ms;         /* when we last sent data, or when TIME_WAIT began; it wraps */
    uint16_t challenge_period; /* when we last answered a segment that we did not believe */

    uint8_t state, holder; /* TcpState and TcpHolder */
    uint8_t error;         /* an errno */
    uint8_t peer_scale : 4;
    uint8_t backoff : 4; /* the timeout is doubled this many times */
    bool has_owner : 1;  /* the caller wants its events */
    bool scales_windows : 1, uses_sack : 1;
    bool fin_queued : 1, fin_acknowledged : 1, fin_received : 1;
    bool closed_first : 1;  /* our FIN left before the peer's came, so TIME_WAIT falls to us */
    bool dropped_bytes : 1; /* it ended while bytes were unacknowledged */
    bool is_conversing : 1; /* our latest message followed the peer's closely */
    bool has_lost : 1;      /* some segment of ours has been taken for lost */
} TcpConnection;

_Static_assert(sizeof(TcpConnection) <= 128, "millions of connections must fit in memory");

typedef enum { RECOVERY_NONE, RECOVERY_FAST, RECOVERY_TIMEOUT } TcpRecovery;

/* The ring holds `queued_bytes` from `unacknowledged` on: first those in flight, then the rest. */
typedef struct {
    TcpRing ring;
    uint32_t queued_bytes;
    uint32_t flight_bytes; /* as it was after the last segment went */
    bool wants_room;       /* the caller is owed an event when there is some */
    bool must_probe;       /* the peer's closed window is to be tested */
    uint8_t timeouts;      /* in a row, with no progress */

    bool is_timing; /* one segment at a time measures the round trip */
    uint32_t timed_end;
    int64_t timed_ns;

    /* The rest is for recovery.c, which explains it. */
    uint8_t recovery; /* TcpRecovery */
    bool is_urgent;   /* the next retransmission need not wait for the congestion window */
    uint32_t duplicates;
    uint32_t recovery_end;
    uint32_t resend_next, lost_end;
    uint32_t sent_before_resend;
} TcpSender;

/* The ring holds `unread_bytes` from `read_next` on, and then whatever came ahead of a gap. */
typedef struct {
    TcpRing ring;
    uint32_t read_next, unread_bytes;
    int64_t stamp_ns;
    uint32_t newest_ahead; /* the start of the last segment that came ahead of a gap */
    uint32_t fin_sequence;
    bool has_seen_fin;
    bool must_acknowledge; /* at the next flush */
    bool is_delaying;      /* an acknowledgement is owed, and waits for `answer_by_ns` */
} TcpReceiver;

struct TcpTraffic {
    TcpConnection *connection;
    ListNode output, event; /* its places in the stack's two queues */
    TcpTimer timer;         /* for the earliest of the next three, which are NEVER_NS when unset */
    int64_t timeout_ns;     /* to retransmit, to probe a window, or to give up on the peer's FIN */
    int64_t suspicion_ns;   /* to take a segment for lost, well before the timeout */
    int64_t answer_by_ns;   /* to stop expecting that we will answer the peer's latest data */
    bool became_readable;
    TcpSender sender;
    TcpReceiver receiver;

    /* These come last, since only their counts need clearing. */
    TcpRanges ahead;  /* what we hold beyond `receive_next` */
    TcpRanges sacked; /* what the peer holds beyond `unacknowledged` */
};

_Static_assert(sizeof(TcpTraffic) < 512, "stack.h promises this");

/* Sequence numbers that are sent and not acknowledged. */
static inline uint32_t tcp_flight(const TcpConnection *connection)
{
    return connection->send_next - connection->unacknowledged;
}
