/* Tells the program that it may run on 64 CPUs. */
#include <sched.h>

enum { CPUS = 64 };

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's names are reserved */
int sched_getaffinity(__attribute__((unused)) pid_t pid, size_t size, cpu_set_t *allowed)
{
    CPU_ZERO_S(size, allowed);
    for (size_t cpu = 0; cpu < CPUS; cpu++)
        CPU_SET_S(cpu, size, allowed);
    return 0;
}
