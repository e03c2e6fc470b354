/* Checks on a session's server, before any load. */
#pragma once

#include "bench/validation/validate.h"
#include "cli/session.h"

/* validate_run on the session's URL, with its headers and TLS settings, always over HTTP/1.1. */
bool session_validate(Session *session, const char *contract, int64_t timeout_ns,
                      Validation *validation, Error *error);

/* False if a started server has died, which it has said. */
bool session_check_server(Session *session);
