#include "request/websocket_texts.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "base/memory.h"
#include "base/random.h"
#include "request/input.h"
#include "request/template/piece.h"

struct WebsocketTexts {
    WebsocketTalk talk; /* first, so that its address is this one's */
    const SourceSpec *spec;
    Template init, match;
    uint64_t row_count;
    _Atomic uint64_t connection_count;
    /* For each piece of `match`, how many random numbers the message draws before that one. */
    size_t *earlier_draws;
};

/* Connections count as requests do, in sequences and rows of their own. */
static void make_init(WebsocketTalk *talk, Buffer *out)
{
    WebsocketTexts *texts = (WebsocketTexts *)talk;
    const SourceSpec *spec = texts->spec;
    uint64_t number = texts->connection_count++;
    if (spec->shard_count)
        number = number * spec->shard_count + spec->shard_index;
    Filling filling = {.random_state = random_at(~spec->seed, number)};
    for (size_t i = 0; i < TEMPLATE_MAX_COUNTERS; i++)
        filling.counts[i] = number;
    if (texts->row_count)
        filling.counts[TEMPLATE_ROW_COUNTER] %= texts->row_count;
    template_append(out, &texts->init, &filling);
}

static bool compile_init(WebsocketTexts *texts, Scope *scope, Error *error)
{
    Template *init = &texts->init;
    if (!input_read_argument(texts->spec->ws_init, &init->text, error) ||
        !template_compile_body(init, (Span){0}, scope, error))
        return false;
    texts->row_count = scope->data.row_count;
    texts->talk.make_init = make_init;
    texts->talk.is_init_binary = texts->spec->ws_binary || !input_is_utf8(buffer_span(&init->text));
    return template_most_bytes(init) <= WEBSOCKET_INIT_MAX_BYTES ||
           error_set(error, "it is larger than the limit of 1 MiB");
}

static Span typed_of(const Template *template, const Piece *piece)
{
    return (Span){template->text.data + piece->at, piece->length};
}

/* Makes a placeholder of the match give what the same one in the message gives. */
static bool follow_message(WebsocketTexts *texts, size_t place, const Template *message,
                           Error *error)
{
    Piece *own = &texts->match.pieces[place];
    Span typed = typed_of(&texts->match, own);
    size_t draws = 0, copies = 0;
    for (size_t i = 0; i < message->piece_count; i++) {
        const Piece *piece = &message->pieces[i];
        if (span_equal(typed_of(message, piece), typed) && !copies++) {
            texts->earlier_draws[place] = draws;
            own->width = piece->width;
            own->cells = piece->cells;
            texts->match.most_filled_bytes += own->cells ? own->cells->longest_bytes : 0;
        }
        draws += piece->kind == PIECE_RANDOM;
    }
    if (own->kind == PIECE_RANDOM && copies > 1)
        return error_set(error, "%.*s is in the message twice, with two values", SPAN_ARGS(typed));
    /* Another column of the message's row may hold what the reply should. */
    return copies || (own->kind == PIECE_CELL && (message->counters >> own->counter & 1)) ||
           error_set(error, "%.*s is not in the message, so no reply can hold its value",
                     SPAN_ARGS(typed));
}

static bool compile_match(WebsocketTexts *texts, const Template *message, Scope *scope,
                          Error *error)
{
    Template *match = &texts->match;
    if (!*texts->spec->ws_match)
        return error_set(error, "it needs a text to look for");
    if (!template_add_text(match, span_of(texts->spec->ws_match), scope, error))
        return false;
    texts->earlier_draws = memory_new(match->piece_count + 1, sizeof(size_t));
    for (size_t i = 0; i < match->piece_count; i++)
        if (!follow_message(texts, i, message, error))
            return false;
    texts->talk.matches = texts->talk.may_repeat = true;
    for (size_t i = 0; i < match->piece_count; i++)
        texts->talk.may_repeat &= match->pieces[i].kind != PIECE_SEQUENCE;
    texts->talk.match = match->piece_count ? (Span){0} : buffer_span(&match->text);
    return template_most_bytes(match) <= WEBSOCKET_MATCH_MAX_BYTES ||
           error_set(error, "it is longer than the limit of 4 KiB");
}

WebsocketTexts *websocket_texts_new(const SourceSpec *spec, const Template *message, Scope *scope,
                                    Error *error)
{
    WebsocketTexts *texts = memory_new(1, sizeof *texts);
    texts->spec = spec;
    if (!spec->websocket)
        error_format(error, "--ws-%s needs --ws or a ws:// URL", spec->ws_init ? "init" : "match");
    else if (spec->ws_init && !compile_init(texts, scope, error))
        error_format(error, "--ws-init: %s", error->text);
    else if (spec->ws_match && !compile_match(texts, message, scope, error))
        error_format(error, "--ws-match: %s", error->text);
    else
        return texts;
    websocket_texts_free(texts);
    return NULL;
}

void websocket_texts_free(WebsocketTexts *texts)
{
    if (!texts)
        return;
    template_free(&texts->init);
    template_free(&texts->match);
    free(texts->earlier_draws);
    free(texts);
}

WebsocketTalk *websocket_texts_talk(WebsocketTexts *texts)
{
    return texts ? &texts->talk : NULL;
}

Span websocket_texts_init(const WebsocketTexts *texts)
{
    return buffer_span(&texts->init.text);
}

Span websocket_texts_match(const WebsocketTexts *texts)
{
    return buffer_span(&texts->match.text);
}

void websocket_texts_add_match(const WebsocketTexts *texts, Filling *filling, Request *request,
                               Buffer *storage)
{
    const Template *match = &texts->match;
    if (!match->piece_count)
        return;
    char *out = buffer_reserve(storage, template_most_bytes(match) + 1);
    request->body.data = storage->data;
    uint64_t first_state = filling->random_state;
    /*
     * A piece at a time, each with the text before it, since each has its own place in the draws.
     */
    size_t from = 0;
    for (size_t i = 0; i < match->piece_count; i++) {
        Piece piece = match->pieces[i];
        size_t to = i + 1 < match->piece_count ? piece.at + piece.length : match->text.length;
        piece.at -= from;
        filling->random_state = first_state;
        for (size_t draw = 0; draw < texts->earlier_draws[i]; draw++)
            random_next(&filling->random_state);
        Template part = {.text = {.data = match->text.data + from, .length = to - from},
                         .pieces = &piece,
                         .piece_count = 1};
        out += template_fill(&part, filling, out).length;
        from = to;
    }
    *out++ = '\0';
    storage->length = (size_t)(out - storage->data);
}
