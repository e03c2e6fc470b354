#include "request/stream/prompts.h"

#include "base/json/value.h"
#include "base/memory.h"
#include "base/random.h"

void prompts_put_text(json_t *members, Span text, bool is_chat)
{
    json_t *string = memory_checked(json_stringn(text.data, text.length));
    if (is_chat)
        json_object_set_new(members, "messages",
                            json_pack("[{ss so}]", "role", "user", "content", string));
    else
        json_object_set_new(members, "prompt", string);
}

/* Data sets keep answers and ids beside their prompts, and a server may refuse such members. */
static bool take_known_members(json_t *line, bool is_chat, json_t *members, Error *error)
{
    json_t *messages = json_object_get(line, "messages"), *text = json_object_get(line, "prompt");
    json_t *max_tokens = json_object_get(line, "max_tokens");
    text = text ? text : json_is_string(line) ? line : json_object_get(line, "text");
    if (messages && !is_chat)
        return error_set(error, "\"messages\" needs a chat endpoint, such as /v1/chat/completions");
    if (messages && !json_array_size(messages))
        return error_set(error, "\"messages\" must be a list that is not empty");
    if (!messages && !json_string_length(text))
        return error_set(error, "it needs \"messages\", or some text in \"prompt\" or \"text\"");
    if (max_tokens && !json_is_null(max_tokens) && json_integer_value(max_tokens) < 1)
        return error_set(error, "\"max_tokens\" must be a whole number above 0");
    if (messages)
        json_object_set(members, "messages", messages);
    else
        prompts_put_text(members, (Span){json_string_value(text), json_string_length(text)},
                         is_chat);
    if (json_is_integer(max_tokens))
        json_object_set(members, "max_tokens", max_tokens);
    if (json_object_get(line, "tools"))
        json_object_set(members, "tools", json_object_get(line, "tools"));
    return true;
}

static bool read_json_line(Span text, bool is_chat, json_t *members, Error *error)
{
    json_error_t fault;
    json_t *line = json_loadb(text.data, text.length, JSON_DECODE_ANY | JSON_ALLOW_NUL, &fault);
    bool is_read = line ? take_known_members(line, is_chat, members, error)
                        : error_set(error, "each line must be JSON: %s", fault.text);
    json_decref(line);
    return is_read;
}

static bool holds_json(const char *path, Span first_line)
{
    const char *dot = strrchr(path, '.');
    Span ending = span_of(dot ? dot : "");
    return input_starts_with_nocase(ending, ".json") ||
           input_starts_with_nocase(ending, ".ndjson") ||
           (json_text_kind(first_line) == TOKEN_OBJECT && json_text_is_valid(first_line));
}

bool prompts_read(const char *path, bool is_chat, void (*take)(void *self, json_t *members),
                  void *self, Error *error)
{
    Lines lines;
    bool ok = lines_open(&lines, path, error), is_json = false, has_any = false;
    for (Span line; ok && lines_next(&lines, &line);) {
        line = span_trim(line);
        if (!line.length)
            continue;
        is_json = has_any ? is_json : holds_json(path, line);
        has_any = true;
        json_t *members = json_object();
        ok = (input_check_utf8(line, error) &&
              (!is_json || read_json_line(line, is_chat, members, error))) ||
             input_blame(path, lines.number, error);
        if (ok && !is_json)
            prompts_put_text(members, line, is_chat);
        if (ok)
            take(self, members);
        json_decref(members);
    }
    lines_close(&lines);
    return ok && (has_any || error_set(error, "%s has no prompt", path));
}

/* clang-format off */
static const char WORDS[][PROMPT_WORD_MAX_BYTES] = {
    "air",    "animal", "answer", "area",   "back",   "bank",   "bird",   "black",  "blue",
    "boat",   "body",   "book",   "bridge", "build",  "car",    "carry",  "change", "child",
    "city",   "clear",  "close",  "cold",   "color",  "corner", "cover",  "dark",   "day",
    "deep",   "door",   "draw",   "early",  "earth",  "east",   "end",    "face",   "fall",
    "family", "farm",   "fast",   "field",  "fire",   "fish",   "follow", "food",   "forest",
    "friend", "game",   "garden", "glass",  "gold",   "great",  "green",  "ground", "group",
    "hand",   "hard",   "heavy",  "high",   "hill",   "home",   "horse",  "hour",   "house",
    "idea",   "island", "king",   "lake",   "land",   "large",  "letter", "light",  "line",
    "long",   "map",    "market", "money",  "moon",   "music",  "name",   "night",  "north",
    "number", "ocean",  "old",    "open",   "paper",  "people", "place",  "plant",  "quick",
    "rain",   "read",   "red",    "river",  "road",   "rock",   "room",   "round",  "school",
    "sea",    "ship",   "short",  "small",  "snow",   "song",   "sound",  "south",  "star",
    "stone",  "story",  "street", "summer", "sun",    "table",  "time",   "town",   "train",
    "tree",   "voice",  "walk",   "wall",   "warm",   "water",  "white",  "wind",   "winter",
    "wood",   "world"};
/* clang-format on */

char *prompts_make_up(char *out, uint64_t word_count, uint64_t seed, uint64_t number)
{
    /* The first word is a count in base 26, from a random start, with its lowest digit first. */
    uint64_t count = (random_at(seed, UINT64_MAX) >> 1) + number;
    for (int i = 1; i < PROMPT_WORD_MAX_BYTES; i++, count /= 26)
        *out++ = (char)('a' + count % 26);
    uint64_t state = random_at(seed, number);
    for (uint64_t i = 1; i < word_count; i++) {
        const char *word = WORDS[random_below(random_next(&state), COUNT_OF(WORDS))];
        *out++ = ' ';
        out = mempcpy(out, word, strlen(word));
    }
    return out;
}
