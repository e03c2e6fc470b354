#include "bench/cost/process_tree.h"

#include <dirent.h>
#include <math.h>
#include <search.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/kernel_file.h"
#include "base/memory.h"
#include "net/clock.h"

/* The fields of /proc/PID/stat, numbered as in proc(5). */
enum {
    STAT_PARENT = 4,
    STAT_FAULTS = 10,
    STAT_WAITED_FAULTS = 11,
    STAT_WAITED_USER = 16,
    STAT_WAITED_SYSTEM = 17,
    STAT_THREADS = 20,
    STAT_BORN = 22,
    STAT_RESIDENT = 24,
    STAT_IGNORED_SIGNALS = 33,
};

enum { MAX_WALKS = 3 };

static int64_t tick_ns(void)
{
    return NS_PER_S / sysconf(_SC_CLK_TCK);
}

/* -1 if there is no such process. */
static int64_t read_clock_ns(pid_t pid)
{
    clockid_t clock;
    struct timespec time;
    if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &time) != 0)
        return -1;
    return clock_from_timespec(time);
}

static bool parse_stat(pid_t pid, const char *text, Process *process)
{
    /* The name, in brackets, may itself hold brackets and blanks. */
    char *rest = strrchr(text, ')');
    if (!rest || strlen(rest) < 3)
        return false;
    char state = rest[2];
    rest += 3;
    uint64_t fields[STAT_IGNORED_SIGNALS + 1] = {0};
    for (size_t i = STAT_PARENT; i < COUNT_OF(fields); i++)
        fields[i] = strtoull(rest, &rest, 10);
    *process = (Process){
        .pid = pid,
        .parent = (pid_t)fields[STAT_PARENT],
        .born_ticks = fields[STAT_BORN],
        .own_ns = read_clock_ns(pid),
        .waited_ns = (int64_t)(fields[STAT_WAITED_USER] + fields[STAT_WAITED_SYSTEM]) * tick_ns(),
        .own_faults = fields[STAT_FAULTS],
        .waited_faults = fields[STAT_WAITED_FAULTS],
        .resident_bytes = fields[STAT_RESIDENT] * (uint64_t)sysconf(_SC_PAGESIZE),
        .threads = (unsigned)fields[STAT_THREADS],
        /* A first thread that left before the others is a zombie too. */
        .ended = state == 'Z' && fields[STAT_THREADS] <= 1,
        .ignores_sigchld = (fields[STAT_IGNORED_SIGNALS] >> (SIGCHLD - 1)) & 1,
    };
    /* In state X its time is passing to its parent. */
    return state != 'X' && process->own_ns >= 0;
}

bool process_read(pid_t pid, Process *process)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    Buffer stat = {0};
    bool found = file_read(path, KERNEL_FILE_LIMIT_BYTES, &stat, &(Error){0}) &&
                 parse_stat(pid, buffer_text(&stat), process);
    buffer_free(&stat);
    return found;
}

double process_pss_bytes(pid_t pid, Error *error)
{
    double bytes = 1024 * kernel_file_number("Pss:", error, "/proc/%d/smaps_rollup", pid);
    Process process;
    return isnan(bytes) && !(process_read(pid, &process) && process.resident_bytes) ? 0 : bytes;
}

static int by_pid(const void *a, const void *b)
{
    return ((const Process *)a)->pid - ((const Process *)b)->pid;
}

/* A walk's members and, so that thousands of workers cost no more than their reading, their set. */
typedef struct {
    ProcessTree tree;
    void *seen;
    size_t expanded; /* the members before this one have had their children added */
} Walk;

static int by_number(const void *a, const void *b)
{
    return (int)((intptr_t)a - (intptr_t)b);
}

static void keep_key(__attribute__((unused)) void *key)
{
}

/* With `known`, only if the number still belongs to that process. */
static void add_member(Walk *walk, pid_t pid, const Process *known)
{
    ProcessTree *tree = &walk->tree;
    void *key = (void *)(intptr_t)pid;
    Process process;
    if ((pid != tree->root && pid == getpid()) || tfind(key, &walk->seen, by_number) ||
        !process_read(pid, &process) || (known && known->born_ticks != process.born_ticks))
        return;
    memory_checked(tsearch(key, &walk->seen, by_number));
    if (tree->count == tree->capacity) {
        tree->capacity = 2 * tree->capacity + 8;
        tree->members = memory_resize(tree->members, tree->capacity, sizeof process);
    }
    tree->members[tree->count++] = process;
}

static void add_children_of_thread(Walk *walk, pid_t pid, pid_t thread)
{
    char path[64], *word = NULL;
    snprintf(path, sizeof path, "/proc/%d/task/%d/children", pid, thread);
    FILE *file = fopen(path, "re");
    if (!file)
        return;
    for (size_t room = 0; getdelim(&word, &room, ' ', file) > 0;)
        add_member(walk, (pid_t)strtol(word, NULL, 10), NULL);
    free(word);
    fclose(file);
}

/* A child is listed under the thread that forked it. */
static void add_children(Walk *walk, Process parent)
{
    if (parent.threads <= 1) {
        add_children_of_thread(walk, parent.pid, parent.pid);
        return;
    }
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task", parent.pid);
    DIR *threads = opendir(path);
    if (!threads)
        return;
    for (const struct dirent *entry; (entry = readdir(threads));)
        if (entry->d_name[0] != '.')
            add_children_of_thread(walk, parent.pid, (pid_t)strtol(entry->d_name, NULL, 10));
    closedir(threads);
}

static void add_family(Walk *walk, pid_t pid, const Process *known)
{
    add_member(walk, pid, known);
    while (walk->expanded < walk->tree.count)
        add_children(walk, walk->tree.members[walk->expanded++]);
}

static ProcessTree walk_from(const ProcessTree *old)
{
    Walk walk = {.tree = {.root = old->root, .lost = old->lost}};
    if (!old->count)
        add_family(&walk, old->root, NULL);
    for (size_t i = 0; i < old->count; i++)
        add_family(&walk, old->members[i].pid, &old->members[i]);
    tdestroy(walk.seen, keep_key);
    if (walk.tree.count)
        qsort(walk.tree.members + 1, walk.tree.count - 1, sizeof(Process), by_pid);
    return walk.tree;
}

/* The tree must have members. */
static Process *find(const ProcessTree *tree, pid_t pid)
{
    if (tree->members[0].pid == pid)
        return &tree->members[0];
    return bsearch(&(Process){.pid = pid}, tree->members + 1, tree->count - 1, sizeof(Process),
                   by_pid);
}

static Process *find_same(const ProcessTree *tree, const Process *process)
{
    Process *found = find(tree, process->pid);
    return found && found->born_ticks == process->born_ticks ? found : NULL;
}

/* A child that is reaped between its parent's reading and its own is in neither. */
static bool someone_reaped_meanwhile(const ProcessTree *tree)
{
    for (size_t i = 0; i < tree->count; i++) {
        Process again;
        if (!process_read(tree->members[i].pid, &again) ||
            again.waited_ns != tree->members[i].waited_ns)
            return true;
    }
    return false;
}

/* A member that went must have passed its time to one that stayed. Returns one that did not. */
static pid_t find_lost(const ProcessTree *old, const ProcessTree *fresh)
{
    int64_t missing_ns = 0;
    for (size_t i = 0; i < fresh->count; i++)
        missing_ns -= fresh->members[i].waited_ns;
    pid_t gone = 0;
    for (size_t i = 0; i < old->count; i++) {
        const Process *process = &old->members[i];
        missing_ns += process->waited_ns;
        if (find_same(fresh, process))
            continue;
        const Process *parent = find(old, process->parent);
        if (!parent || parent->ignores_sigchld)
            return process->pid;
        missing_ns += process->own_ns;
        gone = process->pid;
    }
    /* Each member's user and system ticks are rounded down apart. */
    return missing_ns > 2 * tick_ns() * (int64_t)fresh->count ? gone : 0;
}

static bool has_root(const ProcessTree *tree)
{
    return tree->count && tree->members[0].pid == tree->root && !tree->members[0].ended;
}

bool process_tree_refresh(ProcessTree *tree, Error *error)
{
    /* The walk takes a while, so the clocks that are known are read first, at nearly one instant.
     */
    for (size_t i = 0; i < tree->count; i++) {
        int64_t own_ns = read_clock_ns(tree->members[i].pid);
        if (own_ns >= 0)
            tree->members[i].own_ns = own_ns;
    }
    if (access("/proc/thread-self/children", R_OK) != 0)
        return error_set(error, "/proc does not list a process's children here");

    ProcessTree fresh = walk_from(tree);
    for (int walks = 1; walks < MAX_WALKS && someone_reaped_meanwhile(&fresh); walks++) {
        process_tree_free(&fresh);
        fresh = walk_from(tree);
    }
    if (!has_root(&fresh)) {
        process_tree_free(&fresh);
        return error_set(error, tree->count ? "process %d has ended" : "there is no process %d",
                         tree->root);
    }
    for (size_t i = 0; i < tree->count; i++) {
        Process *same = find_same(&fresh, &tree->members[i]);
        if (same)
            same->own_ns = tree->members[i].own_ns;
    }
    if (!fresh.lost)
        fresh.lost = find_lost(tree, &fresh);
    process_tree_free(tree);
    *tree = fresh;
    return true;
}

void process_tree_free(ProcessTree *tree)
{
    free(tree->members);
    *tree = (ProcessTree){.root = tree->root};
}
