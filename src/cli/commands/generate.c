#include "base/text.h"
#include "cli/options/help.h"
#include "cli/outputs/outputs.h"

static ExitCode generate(Invocation *invocation)
{
    static const struct {
        const char *name;
        void (*write)(Buffer *out);
    } TEXTS[] = {{"man", help_man_page},
                 {"markdown", help_markdown},
                 {"bash", help_bash},
                 {"zsh", help_zsh},
                 {"fish", help_fish}};
    for (size_t i = 0; invocation->operands.count == 1 && i < COUNT_OF(TEXTS); i++) {
        if (strcmp(invocation->operands.items[0], TEXTS[i].name) != 0)
            continue;
        Buffer text = {0};
        TEXTS[i].write(&text);
        ExitCode code = outputs_print(buffer_span(&text));
        buffer_free(&text);
        return code;
    }
    text_complain("generate needs one of %s", invocation->command->usage);
    return EXIT_BAD_INPUT;
}

const Command COMMAND_GENERATE = {
    .name = "generate",
    .rank = 90,
    .usage = "man|markdown|bash|zsh|fish",
    .summary = "Print the man page, the reference or a shell's completions",
    .examples = {{"source <(tactus generate bash)", "Complete commands and options in this shell"}},
    .run = generate,
};
