#include "request/stream/prompts.h"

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

const char *const PROMPT_LIMIT_KEYS[2] = {"max_tokens", "max_completion_tokens"};

/* A table that is saved as JSON has a null for each empty cell. */
static json_t *member_of(const json_t *line, const char *key)
{
    json_t *value = json_object_get(line, key);
    return json_is_null(value) ? NULL : value;
}

/* Data sets keep answers and ids beside their prompts, and a server may refuse such members. */
static bool take_known_members(json_t *line, bool is_chat, json_t *members, Error *error)
{
    json_t *messages = member_of(line, "messages"), *text = member_of(line, "prompt");
    text = text ? text : json_is_string(line) ? line : member_of(line, "text");
    if (messages && !is_chat)
        return error_set(error, "\"messages\" needs a chat endpoint, such as /v1/chat/completions");
    if (messages && !json_array_size(messages))
        return error_set(error, "\"messages\" must be a list that is not empty");
    if (!messages && !json_string_length(text))
        return error_set(error, "it needs \"messages\", or some text in \"prompt\" or \"text\"");
    for (size_t i = 0; i < COUNT_OF(PROMPT_LIMIT_KEYS); i++) {
        json_t *limit = member_of(line, PROMPT_LIMIT_KEYS[i]);
        if (limit && json_integer_value(limit) < 1)
            return error_set(error, "\"%s\" must be a whole number above 0", PROMPT_LIMIT_KEYS[i]);
        if (limit)
            json_object_set(members, PROMPT_LIMIT_KEYS[i], limit);
    }
    if (messages)
        json_object_set(members, "messages", messages);
    else
        prompts_put_text(members, (Span){json_string_value(text), json_string_length(text)},
                         is_chat);
    if (member_of(line, "tools"))
        json_object_set(members, "tools", member_of(line, "tools"));
    return true;
}

static bool read_json_line(Span text, bool is_chat, json_t *members, Error *error)
{
    if (span_starts_with(text, SPAN("[")))
        return error_set(error,
                         "each line must be one prompt, not a list; jq -c '.[]' converts it");
    json_error_t fault;
    json_t *line = json_loadb(text.data, text.length, JSON_DECODE_ANY | JSON_ALLOW_NUL, &fault);
    bool is_read = line ? take_known_members(line, is_chat, members, error)
                        : error_set(error, "each line must be JSON: %s", fault.text);
    json_decref(line);
    return is_read;
}

/* It need not be valid, so that a fault in it is reported rather than sent as a prompt. */
static bool begins_as_json(Span line)
{
    if (span_starts_with(line, SPAN("["))) {
        span_take(&line, 1);
        line = span_trim(line);
        if (!line.length)
            return true;
    }
    bool is_object = span_equal(span_take(&line, 1), SPAN("{"));
    line = span_trim(line);
    return is_object && (!line.length || span_starts_with(line, SPAN("\"")));
}

static bool holds_json(const char *path, Span first_line)
{
    const char *dot = strrchr(path, '.');
    Span ending = span_of(dot ? dot : "");
    return input_starts_with_nocase(ending, ".json") ||
           input_starts_with_nocase(ending, ".ndjson") || begins_as_json(first_line);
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
