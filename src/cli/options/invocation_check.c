/* What can be wrong between options that are each right. */
#include <stdlib.h>
#include <sys/stat.h>

#include "base/file.h"
#include "cli/command.h"

static void *member_of(Invocation *invocation, const OfferedOption *offered)
{
    void *values = offered->group->of_run ? &invocation->run : invocation->own;
    return (char *)values + offered->option->offset;
}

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

static const char *with_shard(Invocation *invocation, const char *path)
{
    static const char MARK[] = "{shard}";
    Buffer name = {0};
    for (const char *mark; (mark = strstr(path, MARK)); path = mark + strlen(MARK))
        buffer_printf(&name, "%.*s%u", (int)(mark - path), path, invocation->run.shard.index);
    buffer_printf(&name, "%s", path);
    return invocation_keep(invocation, name.data);
}

/* The file that an option names, or NULL. */
static const char *path_of(Invocation *invocation, const OfferedOption *offered)
{
    OptionKind kind = offered->option->kind;
    if (kind != KIND_INPUT && kind != KIND_OUTPUT && kind != KIND_TEXT)
        return NULL;
    const char *text = *(const char **)member_of(invocation, offered);
    if (kind != KIND_TEXT || !text)
        return text;
    return strstr(offered->option->value, "@FILE") && text[0] == '@' ? text + 1 : NULL;
}

static bool would_clash(const char *output, const char *other, bool other_is_output)
{
    if (strcmp(output, "-") == 0)
        return other_is_output && strcmp(other, "-") == 0;
    struct stat a, b;
    if (stat(output, &a) != 0 || stat(other, &b) != 0)
        return strcmp(output, other) == 0;
    return S_ISREG(a.st_mode) && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

static bool check_output(Invocation *invocation, const OfferedOption *output, Error *error)
{
    const char *path = path_of(invocation, output);
    if (!path)
        return true;
    if (!file_check_writable(path, error))
        return error_set(error, "--%s: %s", output->option->name, error->text);
    for (const OfferedOption *other = invocation->offered; other->option; other++) {
        const char *other_path = other == output ? NULL : path_of(invocation, other);
        if (other_path && would_clash(path, other_path, other->option->kind == KIND_OUTPUT))
            return error_set(error, "--%s and --%s both name %s", output->option->name,
                             other->option->name, strcmp(path, "-") ? path : "standard output");
    }
    return true;
}

bool invocation_check(Invocation *invocation, bool complete, Error *error)
{
    for (const OfferedOption *offered = invocation->offered; offered->option; offered++) {
        if (!check_company(invocation, offered->option, complete, error))
            return false;
        if (offered->option->kind == KIND_OUTPUT && path_of(invocation, offered))
            *(const char **)member_of(invocation, offered) =
                with_shard(invocation, path_of(invocation, offered));
    }
    for (const OfferedOption *offered = invocation->offered; offered->option; offered++) {
        if (offered->option->kind == KIND_OUTPUT && !check_output(invocation, offered, error))
            return false;
    }
    return true;
}
