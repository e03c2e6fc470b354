#include "cli/session_validate.h"

#include "base/text.h"
#include "cli/session_state.h"
#include "cli/signals.h"

static bool is_interrupted(void)
{
    return signals_exit_code() != EXIT_DONE;
}

bool session_validate(Session *session, const char *contract, int64_t timeout_ns,
                      Validation *validation, Error *error)
{
    Destination destination = session->plan.destination;
    TlsClientSettings settings = session->options->tls;
    settings.alpn = "http/1.1";
    if (destination.tls && !(destination.tls = tls_client_new(&settings, error)))
        return false;
    ValidationSpec spec = {.contract = contract,
                           .url = &session->url,
                           .destination = &destination,
                           .fields = source_traits(session->plan.source)->fields,
                           .timeout_ns = timeout_ns,
                           .interrupted = is_interrupted};
    bool ran = validate_run(&spec, validation, error);
    if (destination.tls)
        tls_free(destination.tls);
    return ran;
}

bool session_check_server(Session *session)
{
    Error error;
    if (!session->server || server_check(session->server, &error))
        return true;
    text_complain("%s", error.text);
    return false;
}
