/*
 * The packet floor: the least that a request costs without the kernel's TCP. Both sides answer each
 * segment from that segment alone, so they keep no state, and the server can hold any number of
 * connections. Nothing is ever sent again, except in reply to a peer that sends again.
 *
 * It takes every packet on its link, so it works only on the one that benchmark/network.py makes.
 */
#include <bpf/bpf.h>
#include <linux/if_link.h>
#include <net/ethernet.h>
#include <net/if.h>
#include <netinet/ip.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <xdp/xsk.h>

#include "floor.h"

#define LINK "tactus-bench"
#define CLIENT_ADDRESS 0xc6120001 /* 198.18.0.1; the server's is the next */
#define REPLY_HEAD "HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nContent-Length: 1\r\n"

enum { RING_FRAMES = 4096, FRAME_BYTES = 2048, BATCH = 64, FIRST_PORT = 2000 };

typedef struct __attribute__((packed)) {
    struct ether_header ethernet;
    struct iphdr ip;
    struct tcphdr tcp;
} Headers;

/* The first RING_FRAMES frames receive, and as many again send, in turn. */
typedef struct {
    char *frames;
    int fd;
    struct xsk_ring_prod empty, outgoing;
    struct xsk_ring_cons incoming, gone;
    uint32_t put_count, gone_count;
} Port;

/* What one side says to each segment that carries bytes. */
typedef struct {
    const char *text;
    uint8_t flags;
} Answer;

static void attach_program(int socket_fd)
{
    int map = floor_check(bpf_map_create(BPF_MAP_TYPE_XSKMAP, NULL, 4, 4, 1, NULL), "map");
    floor_check(bpf_map_update_elem(map, &(int){0}, &socket_fd, BPF_ANY), "map");
    /* return bpf_redirect_map(&map, 0, XDP_DROP); */
    const struct bpf_insn code[] = {
        {.code = BPF_LD | BPF_DW, .dst_reg = BPF_REG_1, .src_reg = BPF_PSEUDO_MAP_FD, .imm = map},
        {0},
        {.code = BPF_ALU64 | BPF_MOV, .dst_reg = BPF_REG_2},
        {.code = BPF_ALU64 | BPF_MOV, .dst_reg = BPF_REG_3, .imm = XDP_DROP},
        {.code = BPF_JMP | BPF_CALL, .imm = BPF_FUNC_redirect_map},
        {.code = BPF_JMP | BPF_EXIT}};
    int program = floor_check(
        bpf_prog_load(BPF_PROG_TYPE_XDP, NULL, "MIT", code, sizeof code / sizeof *code, NULL),
        "program");
    struct bpf_link_create_opts options = {.sz = sizeof options, .flags = XDP_FLAGS_DRV_MODE};
    floor_check(bpf_link_create(program, (int)if_nametoindex(LINK), BPF_XDP, &options), LINK);
}

static void open_port(Port *port)
{
    size_t bytes = (size_t)2 * RING_FRAMES * FRAME_BYTES;
    port->frames = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct xsk_umem *memory;
    struct xsk_umem_config layout = {
        .fill_size = RING_FRAMES, .comp_size = RING_FRAMES, .frame_size = FRAME_BYTES};
    floor_check(xsk_umem__create(&memory, port->frames, bytes, &port->empty, &port->gone, &layout),
                "frames");
    struct xsk_socket *socket;
    struct xsk_socket_config rings = {.rx_size = RING_FRAMES,
                                      .tx_size = RING_FRAMES,
                                      .libxdp_flags = XSK_LIBXDP_FLAGS__INHIBIT_PROG_LOAD,
                                      .bind_flags = XDP_COPY};
    floor_check(
        xsk_socket__create(&socket, LINK, 0, memory, &port->incoming, &port->outgoing, &rings),
        LINK);
    port->fd = xsk_socket__fd(socket);
    uint32_t first = 0;
    xsk_ring_prod__reserve(&port->empty, RING_FRAMES, &first);
    for (uint32_t i = 0; i < RING_FRAMES; i++)
        *xsk_ring_prod__fill_addr(&port->empty, first + i) = (uint64_t)i * FRAME_BYTES;
    xsk_ring_prod__submit(&port->empty, RING_FRAMES);
    attach_program(port->fd);
}

/* RFC 1071. It reads on to the end of a word, so zeros must follow the bytes. */
static uint16_t checksum(const char *bytes, size_t length, uint64_t sum)
{
    for (size_t at = 0; at < length; at += sizeof(uint32_t)) {
        uint32_t word;
        memcpy(&word, bytes + at, sizeof word);
        sum += word;
    }
    while (sum > UINT16_MAX)
        sum = (sum & UINT16_MAX) + (sum >> 16);
    return (uint16_t)~sum;
}

/* Queues the answer to a segment that took up `length` sequence numbers. */
static void reply(Port *port, const Headers *heard, uint32_t length, Answer answer)
{
    uint64_t address = (uint64_t)(RING_FRAMES + port->put_count++ % RING_FRAMES) * FRAME_BYTES;
    char *frame = port->frames + address;
    size_t text_bytes = strlen(answer.text);
    uint16_t segment_bytes = (uint16_t)(sizeof(struct tcphdr) + text_bytes);
    Headers *said = (Headers *)frame;
    *said = (Headers){.ethernet.ether_type = htons(ETHERTYPE_IP),
                      .ip = {.version = IPVERSION,
                             .ihl = sizeof(struct iphdr) / 4,
                             .tot_len = htons((uint16_t)(sizeof(struct iphdr) + segment_bytes)),
                             .frag_off = htons(IP_DF),
                             .ttl = IPDEFTTL,
                             .protocol = IPPROTO_TCP,
                             .saddr = heard->ip.daddr,
                             .daddr = heard->ip.saddr},
                      .tcp = {.th_sport = heard->tcp.th_dport,
                              .th_dport = heard->tcp.th_sport,
                              .th_seq = heard->tcp.th_ack,
                              .th_ack = htonl(ntohl(heard->tcp.th_seq) + length),
                              .th_off = sizeof(struct tcphdr) / 4,
                              .th_flags = answer.flags,
                              .th_win = UINT16_MAX}};
    memcpy(said->ethernet.ether_dhost, heard->ethernet.ether_shost, ETH_ALEN);
    memcpy(said->ethernet.ether_shost, heard->ethernet.ether_dhost, ETH_ALEN);
    memset(mempcpy(said + 1, answer.text, text_bytes), 0, sizeof(uint32_t));
    said->ip.check = checksum(frame + offsetof(Headers, ip), sizeof(struct iphdr), 0);
    said->tcp.th_sum = checksum(frame + offsetof(Headers, tcp), segment_bytes,
                                (uint64_t)said->ip.saddr + said->ip.daddr + htons(IPPROTO_TCP) +
                                    htons(segment_bytes));
    uint32_t slot = 0;
    xsk_ring_prod__reserve(&port->outgoing, 1, &slot);
    *xsk_ring_prod__tx_desc(&port->outgoing, slot) =
        (struct xdp_desc){.addr = address, .len = (uint32_t)(sizeof *said + text_bytes)};
    xsk_ring_prod__submit(&port->outgoing, 1);
}

/* One system call sends only so many frames. */
static void send_queued(Port *port)
{
    while (port->gone_count != port->put_count) {
        send(port->fd, NULL, 0, MSG_DONTWAIT);
        uint32_t count = xsk_ring_cons__peek(&port->gone, RING_FRAMES, &(uint32_t){0});
        xsk_ring_cons__release(&port->gone, count);
        port->gone_count += count;
    }
}

/* True if the segment carried bytes. */
static bool hear(Port *port, const Headers *heard, Answer answer)
{
    uint8_t flags = heard->tcp.th_flags;
    if (heard->ethernet.ether_type != htons(ETHERTYPE_IP) || heard->ip.protocol != IPPROTO_TCP ||
        flags & TH_RST)
        return false;
    uint32_t length = ntohs(heard->ip.tot_len) - 4U * heard->ip.ihl - 4U * heard->tcp.th_off;
    if (flags & TH_SYN)
        reply(port, heard, 1, flags & TH_ACK ? answer : (Answer){"", TH_SYN | TH_ACK});
    else if (flags & TH_FIN) /* our own goes with it, unless it went with the answer */
        reply(port, heard, length + 1, (Answer){"", TH_ACK | (~answer.flags & TH_FIN)});
    else if (length)
        reply(port, heard, length, answer);
    return length > 0;
}

/* Answers one batch, and gives the number of its segments that carried bytes. */
static unsigned take_turn(Port *port, Answer answer)
{
    uint32_t first = 0, first_empty = 0, messages = 0;
    uint32_t count = xsk_ring_cons__peek(&port->incoming, BATCH, &first);
    xsk_ring_prod__reserve(&port->empty, count, &first_empty);
    for (uint32_t i = 0; i < count; i++) {
        uint64_t address = xsk_ring_cons__rx_desc(&port->incoming, first + i)->addr;
        messages += hear(port, (const Headers *)(port->frames + address), answer);
        *xsk_ring_prod__fill_addr(&port->empty, first_empty + i) = address;
    }
    xsk_ring_cons__release(&port->incoming, count);
    xsk_ring_prod__submit(&port->empty, count);
    send_queued(port);
    return messages;
}

static double now_s(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void run_client(Port *port, const char *server_port, unsigned connections, double seconds)
{
    /* A connection begins as the reply to a segment that the server never sent. */
    Headers imagined = {
        .ethernet = {.ether_dhost = {2, 0, 0, 0, 0, 1}, .ether_shost = {2, 0, 0, 0, 0, 2}},
        .ip = {.saddr = htonl(CLIENT_ADDRESS + 1), .daddr = htonl(CLIENT_ADDRESS)},
        .tcp.th_sport = floor_port(server_port)};
    for (unsigned i = 0; i < connections; i++) {
        imagined.tcp.th_dport = htons((uint16_t)(FIRST_PORT + i));
        reply(port, &imagined, 0, (Answer){"", TH_SYN});
        send_queued(port);
    }
    size_t answered = 0;
    for (double end_s = now_s() + seconds; now_s() < end_s;)
        answered += take_turn(port, (Answer){FLOOR_REQUEST, TH_ACK | TH_PUSH});
    printf("{\"requests\": %zu, \"achieved_rate\": %.0f}\n", answered, (double)answered / seconds);
}

int main(int argc, char **argv)
{
    if (argc != 2 && argc != 4)
        errx(2, "usage: packet_floor keep-alive|close          to serve\n"
                "       packet_floor PORT CONNECTIONS SECONDS  for a closed loop");
    static Port port;
    open_port(&port);
    if (argc == 4) {
        run_client(&port, argv[1], (unsigned)strtoul(argv[2], NULL, 10), strtod(argv[3], NULL));
        return 0;
    }
    Answer answer = {REPLY_HEAD "\r\n3", TH_ACK | TH_PUSH};
    if (strcmp(argv[1], "close") == 0)
        answer = (Answer){REPLY_HEAD "Connection: close\r\n\r\n3", TH_ACK | TH_PUSH | TH_FIN};
    for (;;)
        take_turn(&port, answer);
}
