/* Borrowing the terminal on standard error for full-screen drawing, and always giving it back. */
#pragma once

#include "base/span.h"

typedef struct {
    int columns, rows;
} TerminalSize;

/*
 * False if standard error is no terminal that this process may draw on. Until terminal_close,
 * Ctrl-Z, exit() and signals that crash give the terminal back first.
 */
bool terminal_open(void);
void terminal_close(void);

/* The next four are for one drawing thread, which takes no signals. */

TerminalSize terminal_size(void);

/* Whether the screen still shows all that terminal_draw was given. */
bool terminal_is_intact(void);

/* Takes the screen if need be, and writes. Gives up soon if frozen or in the background. */
void terminal_draw(Span bytes);

/* Sleeps until the time, a resize, a return from Ctrl-Z or terminal_wake. */
void terminal_wait(int64_t until_ns);

void terminal_wake(void);

/* Gives the terminal back for good. Safe in a signal handler, and never waits long. */
void terminal_restore(void);
