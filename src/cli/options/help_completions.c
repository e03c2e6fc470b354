/* Completion scripts for bash, zsh and fish. */
#include <stdlib.h>

#include "cli/options/help.h"

typedef enum { TAKES_NOTHING, TAKES_TEXT, TAKES_FILE, TAKES_CHOICE } Takes;

static Takes takes(const Option *option)
{
    if (!option->value)
        return TAKES_NOTHING;
    if (option->kind == KIND_CHOICE)
        return TAKES_CHOICE;
    return option->kind == KIND_INPUT || option->kind == KIND_OUTPUT ? TAKES_FILE : TAKES_TEXT;
}

static void append_choices(Buffer *out, const Option *option)
{
    for (const char *letter = option->value; *letter; letter++)
        buffer_printf(out, "%c", *letter == '|' ? ' ' : *letter);
}

/* The first sentence, for the inside of single quotes, with a backslash before `special`. */
static void append_brief(Buffer *out, const char *text, const char *quote, const char *special)
{
    for (; *text && !(text[0] == '.' && text[1] == ' '); text++) {
        if (*text == '\'')
            buffer_append(out, span_of(quote));
        else
            buffer_printf(out, "%s%c", strchr(special, *text) ? "\\" : "", *text);
    }
}

typedef void OptionWriter(Buffer *out, const Command *command, const Option *option);

static void each_option(Buffer *out, const Command *command, OptionWriter *write)
{
    OfferedOption *all = command_options(command);
    for (const OfferedOption *offered = all; offered->option; offered++) {
        if (!offered->option->hidden)
            write(out, command, offered->option);
    }
    free(all);
}

static void append_command_names(Buffer *out)
{
    for (const Command *const *command = COMMANDS + 1; *command; command++)
        buffer_printf(out, "%s%s", command == COMMANDS + 1 ? "" : " ", (*command)->name);
}

/* One arm of a shell's `case` for each command. The run's matches anything, so it goes last. */
static void each_case(Buffer *out, void (*write)(Buffer *out, const Command *command))
{
    for (const Command *const *command = COMMANDS + 1;; command++) {
        buffer_printf(out, "    %s)\n", *command ? (*command)->name : "*");
        write(out, *command ? *command : COMMANDS[0]);
        buffer_printf(out, "        ;;\n");
        if (!*command)
            return;
    }
}

static void bash_name(Buffer *out, __attribute__((unused)) const Command *command,
                      const Option *option)
{
    buffer_printf(out, " --%s", option->name);
}

static void bash_value(Buffer *out, __attribute__((unused)) const Command *command,
                       const Option *option)
{
    if (takes(option) == TAKES_NOTHING)
        return;
    buffer_printf(out, "        --%s", option->name);
    if (option->letter)
        buffer_printf(out, "|-%c", option->letter);
    buffer_printf(out, takes(option) == TAKES_FILE ? ") return" : ") takes_value=1 words='");
    if (takes(option) == TAKES_CHOICE)
        append_choices(out, option);
    buffer_printf(out, takes(option) == TAKES_FILE ? " ;;\n" : "' ;;\n");
}

static void bash_command(Buffer *out, const Command *command)
{
    buffer_printf(out, "        options='");
    each_option(out, command, bash_name);
    buffer_printf(out, "'\n        case $previous in\n");
    each_option(out, command, bash_value);
    buffer_printf(out, "        esac\n");
}

void help_bash(Buffer *out)
{
    buffer_printf(
        out, "# bash completion for tactus\n"
             "_tactus() {\n"
             "    local current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD-1]}\n"
             "    local options words takes_value\n"
             "    [[ $current == = ]] && current=\n"
             "    [[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD-2]}\n"
             "    COMPREPLY=()\n"
             "    case ${COMP_WORDS[1]} in\n");
    each_case(out, bash_command);
    buffer_printf(out, "    esac\n"
                       "    if [[ $takes_value ]]; then\n"
                       "        compopt +o default 2>/dev/null\n"
                       "    elif [[ $current == -* ]]; then\n"
                       "        words=$options\n"
                       "    elif ((COMP_CWORD == 1)); then\n"
                       "        words='");
    append_command_names(out);
    buffer_printf(out, "'\n    fi\n"
                       "    mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$current\")\n"
                       "}\n"
                       "complete -o default -F _tactus tactus\n");
}

static void zsh_option(Buffer *out, __attribute__((unused)) const Command *command,
                       const Option *option)
{
    bool has_value = takes(option) != TAKES_NOTHING;
    buffer_printf(out, "            %s", option->kind == KIND_LIST ? "'*'" : "");
    if (option->letter)
        buffer_printf(out, "{-%c%s,--%s%s}", option->letter, has_value ? "+" : "", option->name,
                      has_value ? "=" : "");
    else
        buffer_printf(out, "--%s%s", option->name, has_value ? "=" : "");
    buffer_printf(out, "'[");
    append_brief(out, option->help, "'\\''", "[]\\");
    buffer_printf(out, "]");
    if (takes(option) == TAKES_CHOICE) {
        buffer_printf(out, ":%s:(", option->name);
        append_choices(out, option);
        buffer_printf(out, ")");
    } else if (has_value) {
        buffer_printf(out, ":%s:%s", option->name, takes(option) == TAKES_FILE ? "_files" : " ");
    }
    buffer_printf(out, "' \\\n");
}

static void zsh_command(Buffer *out, const Command *command)
{
    if (command != COMMANDS[0])
        buffer_printf(out, "        shift words\n        ((CURRENT--))\n");
    buffer_printf(out, "        _arguments -s -S \\\n");
    each_option(out, command, zsh_option);
    buffer_printf(out, "            '*:%s'\n",
                  command == COMMANDS[0] ? "URL:_urls" : "file:_files");
}

void help_zsh(Buffer *out)
{
    buffer_printf(out, "#compdef tactus\n\n"
                       "if ((CURRENT == 2)) && [[ $words[2] != -* ]]; then\n"
                       "    local -a subcommands=(\n");
    for (const Command *const *command = COMMANDS + 1; *command; command++) {
        buffer_printf(out, "        '%s:", (*command)->name);
        append_brief(out, (*command)->summary, "'\\''", "\\");
        buffer_printf(out, "'\n");
    }
    buffer_printf(out, "    )\n"
                       "    _describe command subcommands\n"
                       "    return\n"
                       "fi\n"
                       "case $words[2] in\n");
    each_case(out, zsh_command);
    buffer_printf(out, "esac\n");
}

static void fish_option(Buffer *out, const Command *command, const Option *option)
{
    buffer_printf(out, "complete -c tactus -n '__tactus_is %s' -l %s", command->name, option->name);
    if (option->letter)
        buffer_printf(out, " -s %c", option->letter);
    if (takes(option) != TAKES_NOTHING)
        buffer_printf(out, takes(option) == TAKES_FILE ? " -r -F" : " -x");
    if (takes(option) == TAKES_CHOICE) {
        buffer_printf(out, " -a '");
        append_choices(out, option);
        buffer_printf(out, "'");
    }
    buffer_printf(out, " -d '");
    append_brief(out, option->help, "\\'", "\\");
    buffer_printf(out, "'\n");
}

void help_fish(Buffer *out)
{
    buffer_printf(out, "# fish completion for tactus\n"
                       "function __tactus_is\n"
                       "    set -l words (commandline -opc) run\n"
                       "    contains -- $words[2] ");
    append_command_names(out);
    buffer_printf(out, "; or set words[2] run\n"
                       "    test $words[2] = $argv[1]\n"
                       "end\n");
    for (const Command *const *command = COMMANDS; *command; command++) {
        if (command != COMMANDS) {
            buffer_printf(
                out, "complete -c tactus -n 'test (count (commandline -opc)) = 1' -f -a %s -d '",
                (*command)->name);
            append_brief(out, (*command)->summary, "\\'", "\\");
            buffer_printf(out, "'\n");
        }
        each_option(out, *command, fish_option);
    }
}
