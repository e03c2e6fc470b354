/* The thread that keeps the dashboard on the terminal. */
#pragma once

#include "report/live/dashboard.h"

typedef struct Screen Screen;

/* NULL if there is no terminal to draw on. */
Screen *screen_open(const Dashboard *first, int64_t refresh_ns);

/* Copies the dashboard for the thread to draw. It waits for nothing but another such copy. */
void screen_show(Screen *screen, const Dashboard *dashboard);

/* Gives the terminal back, within a second or two even if it is frozen, and frees. */
void screen_close(Screen *screen);
