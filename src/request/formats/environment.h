/*
 * The values that the editors keep beside a .http file: http-client.env.json and its private
 * companions, .vscode/settings.json, and .env. Each is looked for in the file's folder and then in
 * those above it, up to the top of its repository. Without --env, none is read until it is needed.
 */
#pragma once

#include <jansson.h>

#include "base/buffer.h"
#include "base/error.h"

typedef struct {
    const char *http_path;
    const char *name; /* the one chosen, or NULL */
    json_t *shared;   /* "$shared"; NULL until the files are read */
    json_t *chosen;
    json_t *contested; /* the part of `chosen` that is from http-client.env.json and its like */
    json_t *all;       /* by each environment's name: its variables, only to give advice */
    json_t *dotenv;    /* NULL until that is read */
} Environment;

/* Call environment_close after a failure too. */
bool environment_open(Environment *environment, const char *http_path, const char *name,
                      Error *error);
void environment_close(Environment *environment);

/* Sets `*value` to a new string, or to NULL if there is no such variable. False for a bad file. */
bool environment_find(Environment *environment, Span name, bool only_shared, char **value,
                      Error *error);

/*
 * Whether JetBrains' client would put this variable before the .http file's, and Microsoft's not.
 */
bool environment_contests(const Environment *environment, Span name);

/* The name of some environment that has this variable, or NULL. Call environment_find first. */
const char *environment_offering(const Environment *environment, Span name);

/* A value of the .env file, which lasts until environment_close; or NULL with an error. */
const char *environment_dotenv(Environment *environment, Span name, Error *error);
