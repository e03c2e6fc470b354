#include "cli/signals.h"

#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#include "bench/cost/server.h"
#include "load/run.h"
#include "net/clock.h"
#include "report/live/live.h"

enum { EXIT_SIGNAL_BASE = 128 };

/* timeout(1) and its like signal a process and then its group, which is one request to stop. */
#define ECHO_NS (10 * NS_PER_MS)

static atomic_int first_signal;
static _Atomic int64_t first_signal_ns;

static void on_signal(int number)
{
    int64_t now_ns = clock_now_ns(), earlier_ns = 0;
    if (atomic_compare_exchange_strong(&first_signal_ns, &earlier_ns, now_ns)) {
        first_signal = number;
        server_interrupt();
        system_platform_interrupt();
    } else if (now_ns - earlier_ns > ECHO_NS) {
        live_restore_terminal();
        server_kill_now();
        _exit(EXIT_SIGNAL_BASE + number);
    }
}

void signals_catch(void)
{
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART}, hangup;
    sigfillset(&action.sa_mask);
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    /* Under nohup the run is meant to outlive its terminal. */
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
        sigaction(SIGHUP, &action, NULL);
}

ExitCode signals_exit_code(void)
{
    int number = first_signal;
    return number ? (ExitCode)(EXIT_SIGNAL_BASE + number) : EXIT_DONE;
}
