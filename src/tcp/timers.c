/* What a connection does when nothing comes. */
#include <errno.h>

#include "tcp/lifetime.h"
#include "tcp/receiver.h"
#include "tcp/recovery.h"

enum { BACKOFF_MAX = 15 };

/* How many timeouts in a row a connection outlives. These are Linux's defaults. */
static unsigned patience(const TcpConnection *connection)
{
    if (connection->state == STATE_SYN_SENT)
        return 6;
    if (connection->state == STATE_SYN_RECEIVED)
        return 5;
    if (connection->fin_acknowledged)
        return 0; /* the wait was for the peer's FIN */
    return connection->holder == HOLDER_STACK ? 8 : 15;
}

static void time_out(TcpStack *stack, TcpConnection *connection)
{
    TcpTraffic *traffic = connection->traffic;
    traffic->timeout_ns = NEVER_NS; /* it is set again when the segment has gone */
    if (traffic->sender.timeouts >= patience(connection)) {
        tcp_end(stack, connection, ETIMEDOUT);
        return;
    }
    if (tcp_flight(connection)) {
        stack->counters.timeouts++;
        if (connection->state == STATE_OPEN)
            tcp_recovery_time_out(connection);
    } else {
        traffic->sender.must_probe = true;
    }
    traffic->sender.timeouts++;
    if (connection->backoff < BACKOFF_MAX)
        connection->backoff++;
    tcp_want_output(stack, traffic);
}

static void run_timers(TcpStack *stack, TcpConnection *connection)
{
    TcpTraffic *traffic = connection->traffic;
    if (traffic->timeout_ns <= stack->now_ns)
        time_out(stack, connection);
    if (traffic->suspicion_ns <= stack->now_ns) {
        tcp_recovery_suspect(connection);
        tcp_want_output(stack, traffic);
    }
    if (traffic->answer_by_ns <= stack->now_ns) {
        traffic->answer_by_ns = NEVER_NS;
        if (traffic->receiver.is_delaying)
            tcp_receiver_acknowledge(stack, connection);
    }
    tcp_settle(stack, connection);
}

void tcp_advance(TcpStack *stack, int64_t now_ns)
{
    stack->now_ns = max_ns(stack->now_ns, now_ns);
    for (TcpTimer *timer; (timer = tcp_wheel_take_due(&stack->wheel, stack->now_ns));)
        run_timers(stack, CONTAINER_OF(timer, TcpTraffic, timer)->connection);
    tcp_expire_time_wait(stack);
}

int64_t tcp_next_timer_ns(TcpStack *stack)
{
    return min_ns(tcp_expire_time_wait(stack), tcp_wheel_next_ns(&stack->wheel));
}
