/* Ctrl-C and its like. */
#pragma once

#include "cli/command.h"

/*
 * From now on a first SIGINT, SIGTERM or SIGHUP ends the run, which still reports. A second
 * restores the terminal, kills a started server and exits at once. runner_open calls this.
 */
void signals_catch(void);

/* 128 plus the first signal's number, or EXIT_DONE if none has come. */
ExitCode signals_exit_code(void);
