#include "tcp/wheel.h"

enum { TICK_NS = 1 << 20 };

static ListNode *slot_of(TcpWheel *wheel, int64_t tick)
{
    return &wheel->slots[(uint64_t)tick % TCP_WHEEL_SLOTS];
}

void tcp_wheel_init(TcpWheel *wheel, int64_t now_ns)
{
    wheel->tick = wheel->first_tick = now_ns / TICK_NS;
    wheel->count = 0;
    for (size_t i = 0; i < TCP_WHEEL_SLOTS; i++)
        list_init(&wheel->slots[i]);
}

void tcp_wheel_hasten(TcpWheel *wheel, TcpTimer *timer, int64_t at_ns)
{
    if (at_ns >= timer->at_ns)
        return;
    tcp_wheel_cancel(wheel, timer);
    int64_t tick = at_ns / TICK_NS + 1, last_tick = wheel->tick + TCP_WHEEL_SLOTS - 1;
    tick = tick < wheel->tick ? wheel->tick : tick > last_tick ? last_tick : tick;
    if (!wheel->count++ || tick < wheel->first_tick)
        wheel->first_tick = tick;
    timer->at_ns = at_ns;
    list_append(slot_of(wheel, tick), &timer->node);
}

void tcp_wheel_cancel(TcpWheel *wheel, TcpTimer *timer)
{
    if (timer->at_ns == NEVER_NS)
        return;
    list_remove(&timer->node);
    timer->at_ns = NEVER_NS;
    wheel->count--;
}

int64_t tcp_wheel_next_ns(TcpWheel *wheel)
{
    if (!wheel->count)
        return NEVER_NS;
    while (list_is_empty(slot_of(wheel, wheel->first_tick)))
        wheel->first_tick++;
    return wheel->first_tick * TICK_NS;
}

TcpTimer *tcp_wheel_take_due(TcpWheel *wheel, int64_t now_ns)
{
    if (tcp_wheel_next_ns(wheel) > now_ns) {
        wheel->tick = now_ns / TICK_NS;
        return NULL;
    }
    wheel->tick = wheel->first_tick;
    TcpTimer *timer = CONTAINER_OF(slot_of(wheel, wheel->tick)->next, TcpTimer, node);
    tcp_wheel_cancel(wheel, timer);
    return timer;
}
