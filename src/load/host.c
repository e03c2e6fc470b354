#include "load/host.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include <sys/utsname.h>
#include <unistd.h>

#include "base/bounds.h"
#include "base/file.h"
#include "base/kernel_file.h"
#include "base/memory.h"
#include "base/text.h"
#include "request/replay/replay.h"

/* A thread is planned to be no busier than this, so that it stays punctual. */
#define THREAD_LOAD 0.7

/* Rough costs on a current core. They only choose a number of threads. */
#define REQUEST_US 5.0
#define SCRIPT_US 3.0
#define CONNECT_US 40.0
#define HANDSHAKE_US 500.0
#define BYTES_PER_US 2000.0

/* A small file that the kernel makes; empty if it is not there. The caller frees it. */
static Buffer read_kernel_file(const char *path)
{
    Buffer content = {0};
    Error unused;
    file_read(path, 16 * 1024 * 1024, &content, &unused);
    return content;
}

/* In CPUs; INFINITY for none, which reads "max" in cgroup v2 and -1 in v1. */
static double own_quota(Span group)
{
    Error unused;
    char *path = memory_printf("/sys/fs/cgroup%.*s/cpu.max", SPAN_ARGS(group));
    Buffer content = read_kernel_file(path);
    char *period_text;
    double quota_us = strtod(buffer_text(&content), &period_text),
           period_us = strtod(period_text, NULL);
    free(path);
    buffer_free(&content);
    if (!(quota_us > 0)) {
        quota_us = kernel_file_number("", &unused, "/sys/fs/cgroup/cpu%.*s/cpu.cfs_quota_us",
                                      SPAN_ARGS(group));
        period_us = kernel_file_number("", &unused, "/sys/fs/cgroup/cpu%.*s/cpu.cfs_period_us",
                                       SPAN_ARGS(group));
    }
    return quota_us > 0 && period_us > 0 ? quota_us / period_us : INFINITY;
}

/* A quota on any ancestor counts. */
static double group_quota(Span group)
{
    for (double quota = INFINITY;;) {
        quota = fmin(quota, own_quota(group));
        const char *slash = group.length ? memrchr(group.data, '/', group.length) : NULL;
        if (!slash)
            return quota;
        group.length = (size_t)(slash - group.data);
    }
}

static double cpu_quota(void)
{
    Buffer groups = read_kernel_file("/proc/self/cgroup");
    double quota = INFINITY;
    for (Span rest = buffer_span(&groups); rest.length;) {
        Span line = span_cut(&rest, '\n');
        span_cut(&line, ':');
        Span controllers = span_cut(&line, ':');
        if (!controllers.length || http1_list_has(controllers, SPAN("cpu")))
            quota = fmin(quota, group_quota(line));
    }
    buffer_free(&groups);
    return quota;
}

Host host_inspect(const Plan *plan, const Address *server)
{
    long online = sysconf(_SC_NPROCESSORS_ONLN), cpus = online;
    cpu_set_t allowed;
    if (plan->cpus)
        cpus = CPU_COUNT(plan->cpus);
    else if (sched_getaffinity(0, sizeof allowed, &allowed) == 0)
        cpus = CPU_COUNT(&allowed);
    return (Host){.cpus = (uint32_t)cpus,
                  .quota_cpus = cpu_quota(),
                  .shares_cpus =
                      plan->cpus_are_shared || (cpus >= online && address_is_local(server))};
}

static double request_cost_us(const Plan *plan)
{
    const SourceTraits *traits = source_traits(plan->source);
    double reuse = plan->connect_each ? 1 : (double)plan->requests_per_connection;
    double connect_us = CONNECT_US + (plan->destination.tls ? HANDSHAKE_US : 0);
    return REQUEST_US + (double)traits->typical_bytes / BYTES_PER_US +
           (traits->scripted ? SCRIPT_US : 0) + (reuse > 0 ? connect_us / reuse : 0);
}

uint32_t host_choose_threads(const Host *host, const Plan *plan, uint32_t connections)
{
    uint64_t threads = plan->threads;
    if (!threads) {
        threads = (uint64_t)fmin(host->shares_cpus ? host->cpus / 2 : host->cpus, host->quota_cpus);
        const Replay *replay = source_traits(plan->source)->replay;
        double rate = (replay ? replay_outline(replay)->facts.peak_rate
                              : fmax(plan->rate_start, plan->rate_end)) /
                      plan->shard_count;
        if (!plan->closed)
            threads =
                min_u64(threads, (uint64_t)ceil(rate * request_cost_us(plan) / 1e6 / THREAD_LOAD));
        if (plan->max_threads)
            threads = min_u64(threads, plan->max_threads);
    }
    return (uint32_t)max_u64(1, min_u64(min_u64(threads, connections), PLAN_MAX_THREADS));
}

bool host_allows_spinning(const Host *host, uint32_t threads)
{
    return isinf(host->quota_cpus) && threads + host->shares_cpus <= host->cpus;
}

/* The value of the first "key: value" line with this key, for free(); or NULL. */
static char *read_kernel_field(const char *path, Span key)
{
    Buffer content = read_kernel_file(path);
    char *value = NULL;
    for (Span rest = buffer_span(&content); rest.length && !value;) {
        Span line = span_cut(&rest, '\n');
        if (span_equal(span_trim(span_cut(&line, ':')), key))
            value = text_printable(span_trim(line));
    }
    buffer_free(&content);
    return value;
}

void host_describe(GeneratorFacts *facts)
{
    /* getrusage's peak survives exec, so it could be that of whatever started us. */
    facts->max_rss_bytes = 1024 * kernel_file_number("VmHWM:", &(Error){0}, "/proc/self/status");
    struct utsname system;
    if (uname(&system) == 0) {
        facts->kernel = text_printable(span_of(system.release));
        facts->host = text_printable(span_of(system.nodename));
    }
    facts->cpu_model = read_kernel_field("/proc/cpuinfo", SPAN("model name"));
    facts->cpu_count = (uint32_t)sysconf(_SC_NPROCESSORS_ONLN);
}
