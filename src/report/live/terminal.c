#include "report/live/terminal.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

#include "base/memory.h"
#include "net/clock.h"
#include "report/style.h"

/* The alternate screen, no cursor, no wrapping; and the way back. */
#define ENTER "\033[?1049h\033[?25l\033[?7l"
#define LEAVE "\033[0m\033[?7h\033[?25h\033[?1049l"

/* After a resize, tmux lets what is left on the alternate screen leak into the usual one. */
#define ERASE "\033[H\033[J"

enum { PATIENCE_MS = 300, MAX_COLUMNS = 500, MAX_ROWS = 200 };

static const int SIGNALS[] = {SIGWINCH, SIGCONT, SIGTSTP, SIGQUIT, SIGABRT, SIGSEGV,
                              SIGBUS,   SIGFPE,  SIGILL,  SIGUSR1, SIGUSR2, SIGXCPU};

/* A process has one terminal, and signal handlers must reach it. */
static struct {
    int descriptor; /* a description of its own, so that O_NONBLOCK touches nobody else */
    sem_t wake;
    struct sigaction before[COUNT_OF(SIGNALS)];
    struct termios modes;
    bool modes_changed;
    atomic_bool taken, entered, intact;
    atomic_bool drawing;
    atomic_int holds; /* reasons not to draw */
} terminal;

static bool is_foreground(void)
{
    pid_t group = tcgetpgrp(STDERR_FILENO);
    return group < 0 || group == getpgrp();
}

static bool write_soon(Span bytes)
{
    int64_t limit_ns = clock_now_ns() + PATIENCE_MS * NS_PER_MS;
    while (bytes.length) {
        ssize_t written = write(terminal.descriptor, bytes.data, bytes.length);
        if (written > 0) {
            span_take(&bytes, (size_t)written);
            continue;
        }
        if ((errno != EAGAIN && errno != EINTR) || clock_now_ns() > limit_ns)
            return false;
        poll(&(struct pollfd){terminal.descriptor, POLLOUT, 0}, 1, PATIENCE_MS / 10);
    }
    return true;
}

/* Undoes Ctrl-S and drops the frames that were never shown, to make room for the way back. */
static void thaw(void)
{
    struct termios modes;
    if (tcgetattr(terminal.descriptor, &modes) == 0) {
        struct termios flowing = modes;
        flowing.c_iflag &= ~(tcflag_t)IXON;
        tcsetattr(terminal.descriptor, TCSANOW, &flowing);
        tcsetattr(terminal.descriptor, TCSANOW, &modes);
    }
    tcflow(terminal.descriptor, TCOON);
    tcflush(terminal.descriptor, TCOFLUSH);
}

/* Adds a hold, and gives the terminal back. */
static void hold(void)
{
    terminal.holds++;
    for (int waited_ms = 0; terminal.drawing && waited_ms < 4 * PATIENCE_MS; waited_ms++)
        poll(NULL, 0, 1);
    if (!terminal.taken)
        return;

    /* With signals held, a second handler cannot exit halfway through this. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    if (atomic_exchange(&terminal.taken, false)) {
        terminal.intact = false;
        bool entered = atomic_exchange(&terminal.entered, false);
        if (!write_soon(entered ? SPAN(ERASE LEAVE) : SPAN(LEAVE))) {
            thaw();
            write_soon(SPAN(LEAVE));
        }
        if (terminal.modes_changed)
            tcsetattr(terminal.descriptor, TCSANOW, &terminal.modes);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static void take(void)
{
    /* A pager at the other end of a pipe would save our modes, and bring them back as it ends. */
    struct stat output;
    bool piped = fstat(STDOUT_FILENO, &output) == 0 && S_ISFIFO(output.st_mode);
    terminal.modes_changed = !piped && tcgetattr(terminal.descriptor, &terminal.modes) == 0;
    if (terminal.modes_changed) {
        struct termios silent = terminal.modes;
        silent.c_lflag &= ~(tcflag_t)ECHO;
        tcsetattr(terminal.descriptor, TCSANOW, &silent);
    }
    terminal.taken = true;
}

/* Lets the signal do what it would have done without us. */
static void pass_on(int number)
{
    size_t index = 0;
    while (SIGNALS[index] != number)
        index++;
    struct sigaction ours;
    sigaction(number, &terminal.before[index], &ours);
    (void)raise(number);
    sigaction(number, &ours, NULL);
}

static void on_signal(int number)
{
    int saved_errno = errno;
    if (number != SIGWINCH && number != SIGCONT) {
        hold();
        pass_on(number);
        terminal.holds--;
    }
    terminal.intact = false;
    terminal_wake();
    errno = saved_errno;
}

bool terminal_open(void)
{
    if (!style_is_terminal(STDERR_FILENO) || !is_foreground())
        return false;
    /* After su, only the name /dev/tty opens; without a controlling terminal, only the other. */
    terminal.descriptor = open(tcgetpgrp(STDERR_FILENO) < 0 ? "/proc/self/fd/2" : "/dev/tty",
                               O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (terminal.descriptor < 0)
        return false;
    static bool prepared;
    if (!prepared)
        prepared = sem_init(&terminal.wake, 0, 0) == 0 && atexit(terminal_restore) == 0;
    terminal.holds = 0;
    struct sigaction ours = {.sa_handler = on_signal, .sa_flags = SA_RESTART | SA_NODEFER};
    for (size_t i = 0; i < COUNT_OF(SIGNALS); i++)
        sigaction(SIGNALS[i], &ours, &terminal.before[i]);
    return true;
}

void terminal_close(void)
{
    hold();
    for (size_t i = 0; i < COUNT_OF(SIGNALS); i++)
        sigaction(SIGNALS[i], &terminal.before[i], NULL);
    close(terminal.descriptor);
}

void terminal_restore(void)
{
    hold();
}

TerminalSize terminal_size(void)
{
    struct winsize size = {0};
    if (ioctl(terminal.descriptor, TIOCGWINSZ, &size) != 0 || !size.ws_col || !size.ws_row)
        return (TerminalSize){80, 24};
    return (TerminalSize){size.ws_col < MAX_COLUMNS ? size.ws_col : MAX_COLUMNS,
                          size.ws_row < MAX_ROWS ? size.ws_row : MAX_ROWS};
}

bool terminal_is_intact(void)
{
    return terminal.intact;
}

void terminal_draw(Span bytes)
{
    terminal.drawing = true;
    if (!terminal.holds && is_foreground()) {
        if (!terminal.taken)
            take();
        terminal.entered = terminal.entered || write_soon(SPAN(ENTER));
        terminal.intact = terminal.entered && write_soon(bytes);
    }
    terminal.drawing = false;
}

void terminal_wait(int64_t until_ns)
{
    struct timespec until = clock_to_timespec(until_ns);
    sem_clockwait(&terminal.wake, CLOCK_MONOTONIC, &until);
    while (sem_trywait(&terminal.wake) == 0)
        continue;
}

void terminal_wake(void)
{
    sem_post(&terminal.wake);
}
