/*
 * Sends one fixed request and takes any bytes as its answer. Like tactus, it times a paced request
 * from when it was due to the kernel's receive stamp. It prints a few of tactus's JSON keys.
 */
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <time.h>

#include "floor.h"

enum {
    NS_PER_S = 1000 * 1000 * 1000,
    SPIN_NS = 50 * 1000, /* a sleep ends this long before the next request is due */
    SENDS_PER_TURN = 64,
    MAX_SAMPLES = 1024 * 1024, /* the median is of this many of the first requests */
};

static const char REQUEST[] = FLOOR_REQUEST;

typedef struct Link {
    struct Link *next_idle;
    int64_t due_ns;
    int fd;
} Link;

typedef struct {
    int poller;
    Link *idle, **idle_end; /* longest idle first */
    double gap_ns;          /* 0 in closed loop */
    int64_t start_ns;
    size_t sent, answered;
} Client;

static int64_t latencies_ns[MAX_SAMPLES];

/* Stamps are on the wall clock, so everything here is. */
static int64_t wall_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * NS_PER_S + now.tv_nsec;
}

static int64_t next_due_ns(const Client *client)
{
    return client->start_ns + (int64_t)((double)client->sent * client->gap_ns);
}

static void make_idle(Client *client, Link *link)
{
    link->next_idle = NULL;
    *(client->idle ? client->idle_end : &client->idle) = link;
    client->idle_end = &link->next_idle;
}

static void open_link(Client *client, Link *link, struct sockaddr_in address)
{
    link->fd = floor_check(socket(AF_INET, SOCK_STREAM, 0), "socket");
    floor_enable(link->fd, IPPROTO_TCP, TCP_NODELAY);
    floor_enable(link->fd, SOL_SOCKET, SO_TIMESTAMPNS);
    floor_check(connect(link->fd, (struct sockaddr *)&address, sizeof address), "connect");
    floor_watch(client->poller, link->fd, EPOLLIN, link);
    make_idle(client, link);
}

static void send_due(Client *client, int64_t now_ns)
{
    for (int i = 0; i < SENDS_PER_TURN && client->idle && next_due_ns(client) <= now_ns; i++) {
        Link *link = client->idle;
        client->idle = link->next_idle;
        link->due_ns = next_due_ns(client);
        client->sent++;
        floor_check((int)send(link->fd, REQUEST, sizeof REQUEST - 1, MSG_NOSIGNAL), "send");
    }
}

static void take_answer(Client *client, Link *link)
{
    char answer[512];
    struct {
        _Alignas(struct cmsghdr) char header[CMSG_LEN(0)];
        struct timespec time;
    } stamp;
    struct msghdr message = {.msg_iov = &(struct iovec){answer, sizeof answer},
                             .msg_iovlen = 1,
                             .msg_control = &stamp,
                             .msg_controllen = sizeof stamp};
    if (recvmsg(link->fd, &message, MSG_DONTWAIT) <= 0)
        errx(1, "the server closed a connection");
    if (client->gap_ns > 0 && client->answered < MAX_SAMPLES) {
        int64_t arrived_ns =
            message.msg_controllen ? stamp.time.tv_sec * NS_PER_S + stamp.time.tv_nsec : wall_ns();
        latencies_ns[client->answered] = arrived_ns - link->due_ns;
    }
    client->answered++;
    make_idle(client, link);
}

static void await_answers(Client *client, int64_t end_ns)
{
    int64_t sleep_ns = (client->idle ? next_due_ns(client) - SPIN_NS : end_ns) - wall_ns();
    struct timespec timeout = {0};
    if (sleep_ns > 0)
        timeout = (struct timespec){sleep_ns / NS_PER_S, sleep_ns % NS_PER_S};
    struct epoll_event events[FLOOR_EVENTS];
    int count = epoll_pwait2(client->poller, events, FLOOR_EVENTS, &timeout, NULL);
    for (int i = 0; i < count; i++)
        take_answer(client, events[i].data.ptr);
}

static int ascending(const void *left, const void *right)
{
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

int main(int argc, char **argv)
{
    if (argc != 5)
        errx(2, "usage: floor_client PORT CONNECTIONS RATE SECONDS (a rate of 0 is closed loop)");
    size_t connections = strtoul(argv[2], NULL, 10);
    double rate = strtod(argv[3], NULL), seconds = strtod(argv[4], NULL);
    Client client = {.poller = floor_check(epoll_create1(0), "epoll"),
                     .gap_ns = rate > 0 ? NS_PER_S / rate : 0};
    Link *links = floor_allocate(connections, sizeof *links);
    for (size_t i = 0; i < connections; i++)
        open_link(&client, &links[i], floor_address("127.0.0.1", argv[1]));
    memset(latencies_ns, 0, sizeof latencies_ns); /* so that no page faults in mid-run */
    prctl(PR_SET_TIMERSLACK, 1);

    client.start_ns = wall_ns();
    int64_t now_ns, end_ns = client.start_ns + (int64_t)(seconds * NS_PER_S);
    while ((now_ns = wall_ns()) < end_ns) {
        send_due(&client, now_ns);
        await_answers(&client, end_ns);
    }
    free(links);

    size_t samples = client.answered < MAX_SAMPLES ? client.answered : MAX_SAMPLES;
    qsort(latencies_ns, samples, sizeof *latencies_ns, ascending);
    int64_t median_ns = latencies_ns[samples / 2];
    printf("{\"requests\": %zu, \"achieved_rate\": %.0f, \"latency_us\": {\"p50\": %.1f}}\n",
           client.answered, (double)client.answered / seconds, (double)median_ns / 1e3);
    return 0;
}
