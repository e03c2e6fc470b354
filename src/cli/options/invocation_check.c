/* What can be wrong between options that are each right. */
#include "cli/command.h"
#include "cli/outputs/outputs.h"

static bool is_in_force(const Invocation *invocation, const char *name)
{
    const GivenOption *given = invocation_given(invocation, name);
    bool switched_off = given && !given->option->value && given->text &&
                        option_is_among(given->text, "off false no 0");
    return given && !switched_off;
}

/* The first of these long names that is in force, or NULL. */
static const char *first_in_force(const Invocation *invocation, const char *names)
{
    for (const OfferedOption *offered = invocation->offered; names && offered->option; offered++) {
        const char *name = offered->option->name;
        if (option_is_among(name, names) && is_in_force(invocation, name))
            return name;
    }
    return NULL;
}

static bool check_company(const Invocation *invocation, const Option *option, bool complete,
                          Error *error)
{
    if (!is_in_force(invocation, option->name))
        return true;
    const char *rival = first_in_force(invocation, option->excludes);
    if (rival)
        return error_set(error, "--%s and --%s cannot be used together", option->name, rival);
    if (complete && option->needs && !first_in_force(invocation, option->needs))
        return error_set(error, "--%s needs --%.*s", option->name, (int)strcspn(option->needs, " "),
                         option->needs);
    return true;
}

bool invocation_check(Invocation *invocation, bool complete, Error *error)
{
    for (const OfferedOption *offered = invocation->offered; offered->option; offered++) {
        if (!check_company(invocation, offered->option, complete, error))
            return false;
    }
    return outputs_check(invocation, error);
}
