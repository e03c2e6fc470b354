#include <math.h>
#include <stdlib.h>

#include "base/kernel_file.h"
#include "bench/cost/server.h"

static bool parse_list(const char *list, const cpu_set_t *allowed, cpu_set_t *cpus, Error *error)
{
    CPU_ZERO(cpus);
    Span rest = span_of(list);
    do {
        Span range = span_cut(&rest, ',');
        bool has_end = range.length && memchr(range.data, '-', range.length);
        Span start = span_cut(&range, '-');
        uint64_t first, last;
        if (!span_to_u64(span_trim(start), &first) ||
            !span_to_u64(span_trim(has_end ? range : start), &last) || last < first)
            return error_set(error, "'%s' is not a list of CPUs such as 0-3,8", list);
        for (uint64_t cpu = first; cpu <= last; cpu++) {
            if (cpu >= CPU_SETSIZE || !CPU_ISSET(cpu, allowed))
                return error_set(error, "CPU %llu in '%s' is not available to this process",
                                 (unsigned long long)cpu, list);
            CPU_SET(cpu, cpus);
        }
    } while (rest.length);
    return true;
}

typedef struct {
    size_t core; /* the first CPU that shares its core */
    size_t cpu;
} Place;

static int by_core(const void *first, const void *second)
{
    const Place *a = first, *b = second;
    return a->core != b->core ? (int)a->core - (int)b->core : (int)a->cpu - (int)b->cpu;
}

/* By whole cores where it can: a generator on a core's other thread makes the server look slow. */
static void take_half(const cpu_set_t *allowed, cpu_set_t *half)
{
    Place places[CPU_SETSIZE];
    size_t count = 0;
    for (size_t cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (!CPU_ISSET(cpu, allowed))
            continue;
        double core = kernel_file_number(
            "", &(Error){0}, "/sys/devices/system/cpu/cpu%zu/topology/thread_siblings_list", cpu);
        places[count++] = (Place){isnan(core) ? cpu : (size_t)core, cpu};
    }
    qsort(places, count, sizeof *places, by_core);
    size_t taken = (count + 1) / 2;
    if (taken + 1 < count && places[taken].core == places[taken - 1].core)
        taken++;
    CPU_ZERO(half);
    for (size_t i = 0; i < taken; i++)
        CPU_SET(places[i].cpu, half);
}

static void take_rest(const cpu_set_t *allowed, const cpu_set_t *taken, cpu_set_t *rest)
{
    CPU_XOR(rest, allowed, taken);
    if (!CPU_COUNT(rest))
        *rest = *allowed;
}

bool server_divide_cpus(const char *server_list, const char *generator_list, cpu_set_t *server,
                        cpu_set_t *generator, Error *error)
{
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0)
        return error_set(error, "cannot divide more than %d CPUs", CPU_SETSIZE);
    if ((server_list && !parse_list(server_list, &allowed, server, error)) ||
        (generator_list && !parse_list(generator_list, &allowed, generator, error)))
        return false;
    if (!server_list && generator_list)
        take_rest(&allowed, generator, server);
    else if (!server_list)
        take_half(&allowed, server);
    if (!generator_list)
        take_rest(&allowed, server, generator);
    return true;
}
