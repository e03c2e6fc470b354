/*
 * The program is put together here, one instruction at a time, so that building tactus takes no
 * compiler for BPF. In C it would read:
 *
 *     if the frame is a router's report that a TCP segment was too big: use that segment, reversed
 *     else if it is not a whole TCP segment, over IPv4 or IPv6: pass
 *     thread = listens ? hash(remote address, remote port) % threads : the owner of the local port
 *     if the segment's Flow is not in the map of flows: pass
 *     put the time in front of the frame
 *     redirect to sockets[queue * threads + thread]
 *
 * A call takes its arguments in r1 to r5, which it spoils, and gives its result in r0.
 */
#include "xdp/filter.h"

#include <assert.h>
#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <linux/if_ether.h>
#include <linux/if_link.h>
#include <netinet/icmp6.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/ip_icmp.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include "base/memory.h"
#include "tcp/ip.h"

/* What a segment is known by. An IPv4 address fills the first four bytes, and zeros the rest. */
typedef struct {
    uint8_t remote[16]; /* all zeros for a listener */
    uint8_t local[16];
    uint16_t port;      /* the server's, whichever side that is, in network order */
    uint16_t ethertype; /* likewise */
    uint32_t padding;
} Flow;

enum {
    MOST_FLOWS = 1 << 18,
    MOST_INSTRUCTIONS = 192,

    /* Where the Flow and its members are, from the top of the program's stack. */
    FLOW = -(int)sizeof(Flow),
    REMOTE = FLOW + (int)offsetof(Flow, remote),
    LOCAL = FLOW + (int)offsetof(Flow, local),
    PORT = FLOW + (int)offsetof(Flow, port),
    ETHERTYPE = FLOW + (int)offsetof(Flow, ethertype),
};

typedef enum {
    R0,
    R1,
    R2,
    R3,
    AT,  /* the header in hand, until the first call */
    END, /* of the frame, likewise */
    CONTEXT,
    THREAD,
    NOW,
    STACK = 10,
    REMOTE_PORT = R2, /* these two from parse_headers to the first call */
    LOCAL_PORT = R3,
} Register;

/* NEXT is the target of every instruction that does not jump. */
typedef enum { NEXT, IPV6, ICMP4, ICMP6, QUOTED, TCP, PARSED, OURS, PASS, DROP, LABEL_COUNT } Label;

typedef struct {
    struct bpf_insn instructions[MOST_INSTRUCTIONS];
    Label targets[MOST_INSTRUCTIONS];
    int places[LABEL_COUNT];
    int count;
} Program;

static void emit(Program *program, int code, Register to, Register from, int offset, int value)
{
    assert(program->count < MOST_INSTRUCTIONS);
    program->instructions[program->count++] =
        (struct bpf_insn){(uint8_t)code, to & 15, from & 15, (int16_t)offset, value};
}

static void compute(Program *program, int operation, Register to, int value)
{
    emit(program, BPF_ALU64 | operation | BPF_K, to, 0, 0, value);
}

static void combine(Program *program, int operation, Register to, Register from)
{
    emit(program, BPF_ALU64 | operation | BPF_X, to, from, 0, 0);
}

static void load(Program *program, int size, Register to, Register base, int offset)
{
    emit(program, BPF_LDX | BPF_MEM | size, to, base, offset, 0);
}

static void store(Program *program, int size, Register base, int offset, Register from)
{
    emit(program, BPF_STX | BPF_MEM | size, base, from, offset, 0);
}

/* `kind` is 0 for a plain number, or BPF_PSEUDO_MAP_FD. */
static void load_wide(Program *program, Register to, int kind, int64_t value)
{
    emit(program, BPF_LD | BPF_IMM | BPF_DW, to, (Register)kind, 0, (int)value);
    emit(program, 0, 0, 0, 0, (int)(value >> 32));
}

static void call(Program *program, int helper)
{
    emit(program, BPF_JMP | BPF_CALL, 0, 0, 0, helper);
}

static void jump_if(Program *program, Register left, int test, int value, Label label)
{
    emit(program, BPF_JMP | test | BPF_K, left, 0, 0, value);
    program->targets[program->count - 1] = label;
}

static void place(Program *program, Label label)
{
    program->places[label] = program->count;
}

static void finish_with(Program *program, Label label, int action)
{
    place(program, label);
    compute(program, BPF_MOV, R0, action);
    emit(program, BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
}

static void require_bytes(Program *program, int bytes, Label otherwise)
{
    combine(program, BPF_MOV, R1, AT);
    compute(program, BPF_ADD, R1, bytes);
    emit(program, BPF_JMP | BPF_JGT | BPF_X, R1, END, 0, 0);
    program->targets[program->count - 1] = otherwise;
}

static void load_frame(Program *program)
{
    load(program, BPF_W, AT, CONTEXT, offsetof(struct xdp_md, data));
    load(program, BPF_W, END, CONTEXT, offsetof(struct xdp_md, data_end));
}

static void clear_stack(Program *program, int from, int bytes)
{
    for (int i = 0; i < bytes; i += 8)
        emit(program, BPF_ST | BPF_MEM | BPF_DW, STACK, 0, from + i, 0);
}

/* Leaves the remote address's last four bytes in THREAD, for choose_as_listener to hash. */
static void copy_addresses(Program *program, int remote_offset, int local_offset, int bytes)
{
    for (int i = 0; i < bytes; i += 4) {
        load(program, BPF_W, THREAD, AT, remote_offset + i);
        store(program, BPF_W, STACK, REMOTE + i, THREAD);
        load(program, BPF_W, R1, AT, local_offset + i);
        store(program, BPF_W, STACK, LOCAL + i, R1);
    }
}

static void pass_unless(Program *program, int offset, int byte)
{
    load(program, BPF_B, R1, AT, offset);
    jump_if(program, R1, BPF_JNE, byte, PASS);
}

/* An ICMP error quotes our IP header, which has no options, and at least 8 bytes of TCP's. */
static void parse_too_big(Program *program)
{
    enum { V4 = sizeof(struct iphdr), V6 = sizeof(struct ip6_hdr), ICMP = 8, QUOTED_TCP = 8 };
    place(program, ICMP4);
    require_bytes(program, V4 + ICMP + V4 + QUOTED_TCP, PASS);
    pass_unless(program, 0, IPVERSION << 4 | V4 / 4);
    pass_unless(program, V4, ICMP_DEST_UNREACH);
    pass_unless(program, V4 + 1, ICMP_FRAG_NEEDED);
    compute(program, BPF_ADD, AT, V4 + ICMP);
    pass_unless(program, offsetof(struct iphdr, protocol), IPPROTO_TCP);
    copy_addresses(program, offsetof(struct iphdr, daddr), offsetof(struct iphdr, saddr),
                   sizeof(struct in_addr));
    compute(program, BPF_ADD, AT, V4);
    jump_if(program, 0, BPF_JA, 0, QUOTED);

    place(program, ICMP6);
    require_bytes(program, V6 + ICMP + V6 + QUOTED_TCP, PASS);
    pass_unless(program, V6, ICMP6_PACKET_TOO_BIG);
    compute(program, BPF_ADD, AT, V6 + ICMP);
    pass_unless(program, offsetof(struct ip6_hdr, ip6_nxt), IPPROTO_TCP);
    copy_addresses(program, offsetof(struct ip6_hdr, ip6_dst), offsetof(struct ip6_hdr, ip6_src),
                   sizeof(struct in6_addr));
    compute(program, BPF_ADD, AT, V6);

    place(program, QUOTED);
    load(program, BPF_H, REMOTE_PORT, AT, offsetof(struct tcphdr, th_dport));
    load(program, BPF_H, LOCAL_PORT, AT, offsetof(struct tcphdr, th_sport));
}

/* Fills in the Flow but for its port, and loads both ports. */
static void parse_headers(Program *program)
{
    clear_stack(program, FLOW, sizeof(Flow));
    load_frame(program);
    require_bytes(program, ETH_HLEN + sizeof(struct ip6_hdr), PASS); /* or IPv4 and TCP */
    load(program, BPF_H, R1, AT, offsetof(struct ethhdr, h_proto));
    store(program, BPF_H, STACK, ETHERTYPE, R1);
    compute(program, BPF_ADD, AT, ETH_HLEN);
    jump_if(program, R1, BPF_JEQ, htons(ETH_P_IPV6), IPV6);
    jump_if(program, R1, BPF_JNE, htons(ETH_P_IP), PASS);

    load(program, BPF_H, R1, AT, offsetof(struct iphdr, frag_off));
    jump_if(program, R1, BPF_JSET, htons(IP_MF | IP_OFFMASK), PASS);
    load(program, BPF_B, R1, AT, offsetof(struct iphdr, protocol));
    jump_if(program, R1, BPF_JEQ, IPPROTO_ICMP, ICMP4);
    jump_if(program, R1, BPF_JNE, IPPROTO_TCP, PASS);
    copy_addresses(program, offsetof(struct iphdr, saddr), offsetof(struct iphdr, daddr),
                   sizeof(struct in_addr));
    load(program, BPF_B, R1, AT, 0); /* its lower half counts the header's words */
    compute(program, BPF_AND, R1, 15);
    compute(program, BPF_LSH, R1, 2);
    combine(program, BPF_ADD, AT, R1);
    jump_if(program, 0, BPF_JA, 0, TCP);

    place(program, IPV6);
    load(program, BPF_B, R1, AT, offsetof(struct ip6_hdr, ip6_nxt));
    jump_if(program, R1, BPF_JEQ, IPPROTO_ICMPV6, ICMP6);
    jump_if(program, R1, BPF_JNE, IPPROTO_TCP, PASS);
    copy_addresses(program, offsetof(struct ip6_hdr, ip6_src), offsetof(struct ip6_hdr, ip6_dst),
                   sizeof(struct in6_addr));
    compute(program, BPF_ADD, AT, sizeof(struct ip6_hdr));

    place(program, TCP);
    require_bytes(program, sizeof(struct tcphdr), PASS);
    load(program, BPF_H, REMOTE_PORT, AT, offsetof(struct tcphdr, th_sport));
    load(program, BPF_H, LOCAL_PORT, AT, offsetof(struct tcphdr, th_dport));
    jump_if(program, 0, BPF_JA, 0, PARSED);

    parse_too_big(program);
    place(program, PARSED);
}

static void accept_if_known(Program *program, const Filter *filter)
{
    load_wide(program, R1, BPF_PSEUDO_MAP_FD, filter->flows);
    combine(program, BPF_MOV, R2, STACK);
    compute(program, BPF_ADD, R2, FLOW);
    call(program, BPF_FUNC_map_lookup_elem);
    jump_if(program, R0, BPF_JNE, 0, OURS);
}

static void choose_as_client(Program *program, const Filter *filter)
{
    const FilterSpec *spec = &filter->spec;
    store(program, BPF_H, STACK, PORT, REMOTE_PORT);
    combine(program, BPF_MOV, THREAD, LOCAL_PORT);
    emit(program, BPF_ALU | BPF_END | BPF_TO_BE, THREAD, 0, 0, 16);
    jump_if(program, THREAD, BPF_JLT, (int)spec->ports.first, PASS);
    compute(program, BPF_SUB, THREAD, (int)spec->ports.first);
    compute(program, BPF_DIV, THREAD, (int)spec->ports.each);
    jump_if(program, THREAD, BPF_JGE, (int)spec->threads, PASS);
    accept_if_known(program, filter);
}

static void choose_as_listener(Program *program, const Filter *filter)
{
    enum { ODD_MULTIPLIER = 0x61c88647 }; /* it spreads ports that are all even, as Linux's are */
    store(program, BPF_H, STACK, PORT, LOCAL_PORT);
    combine(program, BPF_ADD, THREAD, REMOTE_PORT);
    compute(program, BPF_MUL, THREAD, ODD_MULTIPLIER);
    compute(program, BPF_RSH, THREAD, 16);
    compute(program, BPF_MOD, THREAD, (int)filter->spec.threads);
    clear_stack(program, REMOTE, sizeof(struct in6_addr));
    accept_if_known(program, filter);
    clear_stack(program, LOCAL, sizeof(struct in6_addr));
    accept_if_known(program, filter);
}

/* The stamp lengthens the frame, which every driver allows. Not every driver has metadata. */
static void stamp_and_redirect(Program *program, const Filter *filter)
{
    call(program, BPF_FUNC_ktime_get_ns);
    load_wide(program, NOW, 0, filter->spec.clock_offset_ns);
    combine(program, BPF_ADD, NOW, R0);
    combine(program, BPF_MOV, R1, CONTEXT);
    compute(program, BPF_MOV, R2, -FILTER_STAMP_BYTES);
    call(program, BPF_FUNC_xdp_adjust_head);
    jump_if(program, R0, BPF_JNE, 0, DROP);
    load_frame(program);
    require_bytes(program, FILTER_STAMP_BYTES, DROP);
    store(program, BPF_DW, AT, 0, NOW);

    load_wide(program, R1, BPF_PSEUDO_MAP_FD, filter->sockets);
    load(program, BPF_W, R2, CONTEXT, offsetof(struct xdp_md, rx_queue_index));
    compute(program, BPF_MUL, R2, (int)filter->spec.threads);
    combine(program, BPF_ADD, R2, THREAD);
    compute(program, BPF_MOV, R3, XDP_DROP); /* if there is no such socket */
    call(program, BPF_FUNC_redirect_map);
    emit(program, BPF_JMP | BPF_EXIT, 0, 0, 0, 0);
}

static int load_program(const Filter *filter)
{
    Program program = {0};
    combine(&program, BPF_MOV, CONTEXT, R1);
    parse_headers(&program);
    if (filter->spec.listens)
        choose_as_listener(&program, filter);
    else
        choose_as_client(&program, filter);
    finish_with(&program, PASS, XDP_PASS);
    place(&program, OURS);
    stamp_and_redirect(&program, filter);
    finish_with(&program, DROP, XDP_DROP);
    for (int i = 0; i < program.count; i++)
        if (program.targets[i] != NEXT)
            program.instructions[i].off = (int16_t)(program.places[program.targets[i]] - i - 1);

    /* It reads only headers, so it may run on an interface whose jumbo frames come in pieces. */
    struct bpf_prog_load_opts options = {.sz = sizeof options, .prog_flags = BPF_F_XDP_HAS_FRAGS};
    return bpf_prog_load(BPF_PROG_TYPE_XDP, "tactus", "MIT", program.instructions,
                         (size_t)program.count, &options);
}

bool filter_attach(Filter *filter, const FilterSpec *spec, unsigned interface)
{
    *filter = (Filter){.spec = *spec, .flows = -1, .sockets = -1, .program = -1, .link = -1};
    struct bpf_map_create_opts as_needed = {.sz = sizeof as_needed, .map_flags = BPF_F_NO_PREALLOC};
    filter->flows =
        bpf_map_create(BPF_MAP_TYPE_HASH, "tactus_flows", sizeof(Flow), 1, MOST_FLOWS, &as_needed);
    if (filter->flows >= 0)
        filter->sockets = bpf_map_create(BPF_MAP_TYPE_XSKMAP, "tactus_sockets", sizeof(uint32_t),
                                         sizeof(int), spec->queue_count * spec->threads, NULL);
    if (filter->sockets >= 0)
        filter->program = load_program(filter);
    /* A link ends with its descriptor. The kernel runs it in the driver, if the driver has XDP. */
    if (filter->program >= 0)
        filter->link = bpf_link_create(filter->program, (int)interface, BPF_XDP, NULL);
    uint32_t generic_id = 0;
    if (filter->link < 0 || bpf_xdp_query_id((int)interface, XDP_FLAGS_SKB_MODE, &generic_id))
        return false;
    filter->is_generic = generic_id;
    return true;
}

void filter_close(Filter *filter)
{
    const int descriptors[] = {filter->link, filter->program, filter->sockets, filter->flows};
    for (size_t i = 0; i < COUNT_OF(descriptors); i++)
        if (descriptors[i] >= 0)
            close(descriptors[i]);
}

bool filter_add_socket(const Filter *filter, uint32_t queue, uint32_t thread, int socket)
{
    uint32_t place = queue * filter->spec.threads + thread;
    return bpf_map_update_elem(filter->sockets, &place, &socket, BPF_ANY) == 0;
}

static bool add_flow(const Filter *filter, Flow flow, const Address *local, const Address *server)
{
    Span ip = ip_bytes(local);
    memcpy(flow.local, ip.data, ip.length);
    flow.port = ip_port(server);
    flow.ethertype = htons(server->any.sa_family == AF_INET ? ETH_P_IP : ETH_P_IPV6);
    return bpf_map_update_elem(filter->flows, &flow, &(uint8_t){1}, BPF_ANY) == 0;
}

bool filter_add_server(const Filter *filter, const Address *server, const Address *local)
{
    assert(!filter->spec.listens);
    Flow flow = {0};
    Span ip = ip_bytes(server);
    memcpy(flow.remote, ip.data, ip.length);
    return add_flow(filter, flow, local, server);
}

bool filter_add_listener(const Filter *filter, const Address *local)
{
    assert(filter->spec.listens);
    return add_flow(filter, (Flow){0}, local, local);
}
