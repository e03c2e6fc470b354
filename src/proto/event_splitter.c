#include "proto/event_splitter.h"

#include "base/memory.h"

/* Where in a line of a server-sent event the next byte falls. */
enum { IN_NAME, BEFORE_DATA, IN_DATA, IN_TYPE, IN_IGNORED };

/*
 * A line's end is sought in so many bytes at a time. Otherwise each line that ends in CR would cost
 * a search of the whole input for a line feed.
 */
enum { SEARCH_BYTES = 2048 };

StreamFormat stream_format_of(Span content_type)
{
    static const char *const LINES[] = {"x-ndjson",   "ndjson",      "jsonl",
                                        "x-jsonl",    "jsonlines",   "x-jsonlines",
                                        "json-lines", "stream+json", "json-seq"};
    /* Most responses are text/plain, text/html or application/json, and leave here. */
    if (content_type.length < sizeof "text/event-stream" - 1)
        return STREAM_NONE;
    Span subtype = span_trim(span_cut(&content_type, ';')), type = span_cut(&subtype, '/');
    if (span_equal_nocase(type, SPAN("text")))
        return span_equal_nocase(subtype, SPAN("event-stream")) ? STREAM_SERVER_SENT : STREAM_NONE;
    if (!span_equal_nocase(type, SPAN("application")) || span_equal(subtype, SPAN("json")))
        return STREAM_NONE;
    for (size_t i = 0; i < COUNT_OF(LINES); i++)
        if (span_equal_nocase(subtype, span_of(LINES[i])))
            return STREAM_LINES;
    return STREAM_NONE;
}

static Split next_line(EventSplitter *splitter, Span *bytes)
{
    while (bytes->length) {
        size_t available = bytes->length;
        Span piece = span_cut(bytes, '\n');
        if (piece.length > splitter->max_bytes - splitter->line_bytes)
            return SPLIT_TOO_LARGE;
        splitter->line_bytes += (uint32_t)piece.length;
        splitter->has_data |= span_trim(piece).length > 0;
        if (piece.length == available)
            break;
        splitter->line_bytes = 0;
        if (splitter->has_data) {
            splitter->has_data = false;
            return SPLIT_EVENT;
        }
    }
    return SPLIT_NEED_MORE;
}

/*
 * An event's data nearly always comes in one piece, which `*data` then points to in the input. It
 * is copied only when more follows, or when the input runs out first.
 */
static void add_data(EventSplitter *splitter, Span *data, Span piece)
{
    splitter->data_bytes += (uint32_t)piece.length;
    if (!splitter->keeps_data || !piece.length)
        return;
    if (data->length)
        buffer_append(&splitter->data, span_take(data, SIZE_MAX));
    *data = piece;
}

/* What does not fit is dropped: a word that fills the room is none that matters. */
static void add_to_word(EventSplitter *splitter, Span piece)
{
    piece = span_take(&piece, sizeof splitter->word - splitter->word_bytes);
    memcpy(splitter->word + splitter->word_bytes, piece.data, piece.length);
    splitter->word_bytes += (uint8_t)piece.length;
}

static Span take_word(EventSplitter *splitter)
{
    Span word = {splitter->word, splitter->word_bytes};
    splitter->word_bytes = 0;
    return word;
}

static void begin_data(EventSplitter *splitter, Span *data)
{
    if (splitter->has_data)
        add_data(splitter, data, SPAN("\n"));
    splitter->has_data = true;
    splitter->place = BEFORE_DATA;
}

static void end_name(EventSplitter *splitter, Span *data)
{
    Span name = take_word(splitter);
    if (!splitter->has_begun && span_starts_with(name, SPAN("\xef\xbb\xbf")))
        span_take(&name, 3);
    bool is_error = splitter->keeps_data && span_equal(name, SPAN("error"));
    splitter->is_error |= is_error;
    if (is_error || span_equal(name, SPAN("data")))
        begin_data(splitter, data);
    else
        splitter->place = span_equal(name, SPAN("event")) ? IN_TYPE : IN_IGNORED;
}

static void take_piece(EventSplitter *splitter, Span *data, Span piece)
{
    if (!splitter->line_bytes && span_starts_with(piece, SPAN("data:"))) {
        span_take(&piece, 5);
        begin_data(splitter, data);
    } else if (splitter->place == IN_NAME && piece.length) {
        size_t available = piece.length;
        Span name = span_cut(&piece, ':');
        add_to_word(splitter, name);
        if (name.length < available)
            end_name(splitter, data);
    }
    if (splitter->place == BEFORE_DATA && piece.length) {
        span_take(&piece, piece.data[0] == ' ');
        splitter->place = IN_DATA;
    }
    if (splitter->place == IN_DATA)
        add_data(splitter, data, piece);
    else if (splitter->place == IN_TYPE)
        add_to_word(splitter, piece);
}

static void end_line(EventSplitter *splitter, Span *data)
{
    if (splitter->place == IN_NAME)
        end_name(splitter, data);
    if (splitter->place == IN_TYPE) {
        Span type = take_word(splitter);
        splitter->is_error = span_equal(type, SPAN("error")) || span_equal(type, SPAN(" error"));
    }
    splitter->place = IN_NAME;
    splitter->line_bytes = 0;
    splitter->has_begun = true;
}

/* A blank line has come. False if what it ends is no event, such as a comment. */
static bool end_event(EventSplitter *splitter, StreamEvent *event)
{
    bool is_event = splitter->has_data;
    if (splitter->data.length) {
        buffer_append(&splitter->data, event->data);
        event->data = buffer_span(&splitter->data);
        splitter->data.length = 0;
    }
    event->is_error = splitter->is_error;
    splitter->has_data = splitter->is_error = false;
    splitter->has_begun = true;
    splitter->data_bytes = 0;
    return is_event;
}

static bool is_line_end(char c)
{
    return c == '\n' || c == '\r';
}

/* Takes bytes up to a line's end, which stays in `*bytes`, or fewer. */
static Span take_within_line(Span *bytes)
{
    if (is_line_end(bytes->data[0]))
        return (Span){bytes->data, 0};
    size_t length = bytes->length < SEARCH_BYTES ? bytes->length : SEARCH_BYTES;
    const char *end = memchr(bytes->data, '\n', length);
    length = end ? (size_t)(end - bytes->data) : length;
    end = memchr(bytes->data, '\r', length);
    return span_take(bytes, end ? (size_t)(end - bytes->data) : length);
}

Split event_splitter_next(EventSplitter *splitter, Span *bytes, StreamEvent *event)
{
    *event = (StreamEvent){0};
    if (splitter->splits_lines)
        return next_line(splitter, bytes);
    while (bytes->length) {
        if (splitter->is_after_cr) {
            splitter->is_after_cr = false;
            span_take(bytes, bytes->data[0] == '\n');
            continue;
        }
        Span piece = take_within_line(bytes);
        take_piece(splitter, &event->data, piece);
        splitter->line_bytes += (uint32_t)piece.length;
        if (splitter->line_bytes > splitter->max_bytes ||
            splitter->data_bytes > splitter->max_bytes)
            return SPLIT_TOO_LARGE;
        if (!bytes->length || !is_line_end(bytes->data[0]))
            continue;
        splitter->is_after_cr = *span_take(bytes, 1).data == '\r';
        if (splitter->line_bytes)
            end_line(splitter, &event->data);
        else if (end_event(splitter, event))
            return SPLIT_EVENT;
    }
    if (event->data.length)
        buffer_append(&splitter->data, event->data);
    else if (splitter->data.capacity && !splitter->data.length)
        buffer_free(&splitter->data);
    return SPLIT_NEED_MORE;
}

void event_splitter_free(EventSplitter *splitter)
{
    buffer_free(&splitter->data);
}
