/* tactus score: ranks saved results. */
#include <strings.h>
#include <sys/stat.h>

#include "bench/board.h"
#include "cli/command.h"
#include "report/json.h"

typedef enum { BOARD_TEXT, BOARD_JSON, BOARD_MARKDOWN, BOARD_HTML } BoardFormat;

typedef struct {
    const char *profile, *output, *html_path;
    BoardFormat format;
} ScoreOptions;

static const Option ROWS[] = {
    {"profile", .value = "PROFILE", OPTION_TEXT(ScoreOptions, profile),
     .help = "Rank the results of this profile, a name or a file, with its weights"},
    {"format", .value = "text|json|markdown|html", OPTION_CHOICE(ScoreOptions, format),
     .help = "The board's form; without it, the extension of -o decides"},
    {"output", 'o', "FILE", OPTION_OUTPUT(ScoreOptions, output),
     .help = "Write the board to a file"},
    {"html", .value = "FILE", OPTION_OUTPUT(ScoreOptions, html_path),
     .help = "Also write the board as a self-contained page"},
};
static const OptionGroup GROUP = OPTION_GROUP("Scores", ROWS);

static BoardFormat format_of_file(const char *path)
{
    static const char *const EXTENSIONS[] = {
        [BOARD_JSON] = ".json", [BOARD_MARKDOWN] = ".md", [BOARD_HTML] = ".html"};
    const char *extension = path ? strrchr(path, '.') : NULL;
    for (BoardFormat format = BOARD_JSON; extension && format <= BOARD_HTML; format++)
        if (strcasecmp(extension, EXTENSIONS[format]) == 0)
            return format;
    return BOARD_TEXT;
}

static ExitCode deliver(const Field *field, BoardFormat format, const char *path)
{
    Buffer out = {0};
    if (format == BOARD_TEXT)
        board_text(field, command_wants_colour(path), &out);
    else if (format == BOARD_JSON)
        board_json(field, &out);
    else if (format == BOARD_MARKDOWN)
        board_markdown(field, &out);
    else
        board_html(field, &out);
    ExitCode code = command_deliver(path, buffer_span(&out));
    buffer_free(&out);
    return code;
}

static bool is_same_file(const char *a, const char *b)
{
    struct stat first, second;
    return a && stat(a, &first) == 0 && S_ISREG(first.st_mode) && stat(b, &second) == 0 &&
           first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

static bool read_files(Strings paths, const ScoreOptions *options, Field *field, Error *error)
{
    if (!paths.count)
        return error_set(error, "score needs result files: tactus score results/*.json");
    field->file_count = paths.count;
    for (size_t i = 0; i < paths.count; i++) {
        const char *path = paths.items[i];
        if (is_same_file(options->output, path) || is_same_file(options->html_path, path))
            return error_set(error, "the board would replace %s, which is one of the results",
                             path);
        json_t *root = saved_parse_file(path, SAVED_SUMMARY, error);
        bool added = root && entrants_add_file(&field->entrants, path, root, error);
        json_decref(root);
        if (!added)
            return false;
    }
    return true;
}

static ExitCode run(Invocation *invocation)
{
    const ScoreOptions *options = invocation->own;
    Field field = {0};
    Error error;
    if (!read_files(invocation->operands, options, &field, &error) ||
        !field_rank(&field, options->profile, &error)) {
        field_free(&field);
        return command_fail(EXIT_BAD_INPUT, &error);
    }
    BoardFormat format =
        invocation_given(invocation, "format") ? options->format : format_of_file(options->output);
    ExitCode code = deliver(&field, format, options->output);
    if (options->html_path && deliver(&field, BOARD_HTML, options->html_path) != EXIT_DONE)
        code = EXIT_CANNOT_RUN;
    field_free(&field);
    return code;
}

const Command COMMAND_SCORE = {
    .name = "score",
    .rank = 40,
    .usage = "[--profile PROFILE] FILE...",
    .summary = "Rank benchmark results",
    .description = "Scores each result by its CPU for each response and its latency tail, against "
                   "the best in the field. Reads the results of tactus and those that HttpArena "
                   "publishes, and refuses results whose loads differ.",
    .examples = {{"tactus score results/*.json", "Rank the field"},
                 {"tactus score results/*.json -o board.html",
                  "Show each score's parts on a page"}},
    .groups = {&GROUP},
    .own_bytes = sizeof(ScoreOptions),
    .run = run,
};
