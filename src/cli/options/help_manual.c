/* The reference, once, in two markups: roff for the man page and Markdown for docs/options.md. */
#include <ctype.h>
#include <stdlib.h>

#include "cli/options/help.h"
#include "load/plan.h"

typedef struct {
    void (*heading)(Buffer *out, int level, const char *title);
    void (*paragraph)(Buffer *out, const char *text);
    void (*code)(Buffer *out, const char *line);
    void (*begin_terms)(Buffer *out, const char *what, const char *about);
    void (*term)(Buffer *out, const char *term, const char *meaning);
} Markup;

static void roff_text(Buffer *out, const char *text)
{
    buffer_append(out, SPAN("\\&")); /* so that a leading full stop is not a request */
    for (; *text; text++) {
        const char *escape = *text == '-'    ? "\\-"
                             : *text == '\\' ? "\\e"
                             : *text == '\'' ? "\\(aq"
                                             : NULL;
        buffer_append(out, escape ? span_of(escape) : (Span){text, 1});
    }
}

static void roff_block(Buffer *out, const char *before, const char *text, const char *after)
{
    buffer_append(out, span_of(before));
    roff_text(out, text);
    buffer_append(out, span_of(after));
}

static void roff_heading(Buffer *out, int level, const char *title)
{
    buffer_printf(out, level == 1 ? ".SH " : ".SS ");
    for (; *title; title++)
        buffer_printf(out, "%c", level == 1 ? toupper((unsigned char)*title) : *title);
    buffer_printf(out, "\n");
}

static void roff_paragraph(Buffer *out, const char *text)
{
    roff_block(out, ".PP\n", text, "\n");
}

static void roff_code(Buffer *out, const char *line)
{
    roff_block(out, ".IP\n\\fB", line, "\\fR\n");
}

static void roff_term(Buffer *out, const char *term, const char *meaning)
{
    roff_block(out, ".TP\n\\fB", term, "\\fR\n");
    roff_block(out, "", meaning, "\n");
}

static void markdown_text(Buffer *out, const char *text, const char *special)
{
    for (; *text; text++)
        buffer_printf(out, "%s%c", strchr(special, *text) ? "\\" : "", *text);
}

static void markdown_heading(Buffer *out, int level, const char *title)
{
    buffer_printf(out, "\n%.*s %s\n", level + 1, "###", title);
}

static void markdown_paragraph(Buffer *out, const char *text)
{
    buffer_printf(out, "\n");
    markdown_text(out, text, "\\*<`");
    buffer_printf(out, "\n");
}

static void markdown_code(Buffer *out, const char *line)
{
    buffer_printf(out, "\n    %s\n", line);
}

static void markdown_begin_terms(Buffer *out, const char *what, const char *about)
{
    buffer_printf(out, "\n| %s | %s |\n|---|---|\n", what, about);
}

static void markdown_term(Buffer *out, const char *term, const char *meaning)
{
    buffer_printf(out, "| `");
    markdown_text(out, term, "|");
    buffer_printf(out, "` | ");
    markdown_text(out, meaning, "\\*<`|");
    buffer_printf(out, " |\n");
}

static void begin_terms(Buffer *out, const Markup *markup, const char *what, const char *about)
{
    if (markup->begin_terms)
        markup->begin_terms(out, what, about);
}

static void sentence(Buffer *out, const Markup *markup, const char *text)
{
    char *whole = memory_printf("%s.", text);
    markup->paragraph(out, whole);
    free(whole);
}

static void describe_options(Buffer *out, const Markup *markup, const Command *command)
{
    OfferedOption *all = command_options(command);
    const char *title = NULL;
    for (const OfferedOption *offered = all; offered->option; offered++) {
        if (offered->option->hidden || help_is_borrowed(command, offered))
            continue;
        bool is_run = command == COMMANDS[0];
        if (!title || (is_run && strcmp(title, offered->group->title) != 0)) {
            title = offered->group->title;
            if (is_run)
                markup->heading(out, 2, title);
            begin_terms(out, markup, "Option", "Meaning");
        }
        char *spelling = help_spelling(offered->option);
        char *meaning = help_meaning(offered->option, true);
        markup->term(out, spelling, meaning);
        free(meaning);
        free(spelling);
    }
    free(all);
}

static void describe_command(Buffer *out, const Markup *markup, const Command *command)
{
    char *usage = help_usage(command), *borrowed = help_borrowed(command);
    sentence(out, markup, command->summary);
    markup->code(out, usage);
    if (command->description)
        markup->paragraph(out, command->description);
    for (size_t i = 0; i < COMMAND_MAX_EXAMPLES && command->examples[i].words; i++) {
        if (i == 0)
            begin_terms(out, markup, "Example", "What it does");
        markup->term(out, command->examples[i].words, command->examples[i].meaning);
    }
    describe_options(out, markup, command);
    if (borrowed)
        markup->paragraph(out, borrowed);
    free(borrowed);
    free(usage);
}

static void describe_terms(Buffer *out, const Markup *markup, const char *what,
                           const HelpTerm *terms)
{
    begin_terms(out, markup, what, "Meaning");
    for (; terms->term; terms++)
        markup->term(out, terms->term, terms->meaning);
}

static void describe_limits(Buffer *out, const Markup *markup)
{
    char *text = memory_printf(
        "Each option above gives its own limits. Besides those, connections times --pipeline or "
        "--streams may be at most %s. A run with its warm-up may last %ld days and schedule %s "
        "requests, and --start-at may be as far away. -R, -c and -n are totals over all shards, "
        "and "
        "each shard needs a connection. Past a limit tactus exits with 2 before it sends anything",
        units_count(PLAN_MAX_IN_FLIGHT).text, PLAN_MAX_TIME_NS / (86400 * NS_PER_S),
        units_count((double)PLAN_MAX_REQUESTS).text);
    sentence(out, markup, text);
    free(text);
}

static void describe_everything(Buffer *out, const Markup *markup)
{
    const Command **commands = help_commands();
    markup->heading(out, 1, "A run");
    describe_command(out, markup, commands[0]);
    markup->heading(out, 1, "Values");
    markup->paragraph(out,
                      "Options may follow the URL. -c100, -c 100, --connections=100 and "
                      "--connections 100 are the same, and the last of a repeated option "
                      "counts. A switch also takes =on and =off. An output named - is standard "
                      "output, and every output is checked before the run. The extension of -o "
                      "chooses the format, unless --format is given.");
    describe_terms(out, markup, "Value", HELP_VALUES);
    markup->heading(out, 1, "Limits");
    describe_limits(out, markup);
    markup->heading(out, 1, "Commands");
    for (const Command **command = commands + 1; *command; command++) {
        char *title = memory_printf("tactus %s", (*command)->name);
        markup->heading(out, 2, title);
        free(title);
        describe_command(out, markup, *command);
    }
    markup->heading(out, 1, "Exit status");
    describe_terms(out, markup, "Code", HELP_EXIT_CODES);
    markup->heading(out, 1, "Environment");
    describe_terms(out, markup, "Variable", HELP_ENVIRONMENT);
    free(commands);
}

void help_man_page(Buffer *out)
{
    static const Markup ROFF = {roff_heading, roff_paragraph, roff_code, NULL, roff_term};
    buffer_printf(out, ".TH TACTUS 1 \"\" \"tactus " TACTUS_VERSION "\" \"User Commands\"\n"
                       ".nh\n.ad l\n"
                       ".SH NAME\ntactus \\- HTTP load generator and fixed-rate benchmark kit\n"
                       ".SH SYNOPSIS\n");
    const Command **commands = help_commands();
    for (const Command **command = commands; *command; command++) {
        char *usage = help_usage(*command);
        roff_block(out, command == commands ? "" : ".br\n", usage, "\n");
        free(usage);
    }
    free(commands);
    describe_everything(out, &ROFF);
}

void help_markdown(Buffer *out)
{
    static const Markup MARKDOWN = {markdown_heading, markdown_paragraph, markdown_code,
                                    markdown_begin_terms, markdown_term};
    buffer_printf(out, "# Commands and options\n\n"
                       "<!-- Made by `build/tactus generate markdown > docs/options.md` from the "
                       "tables in src/cli. -->\n");
    describe_everything(out, &MARKDOWN);
}
