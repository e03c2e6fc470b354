/* A log or a HAR file: both readings must agree, and give only well-formed requests, in order. */
#include "request/replay/replay.h"
#include "source_fuzz.h"

static void play(Replay *replay)
{
    const ReplayOutline *outline = replay_outline(replay);
    Buffer storage = {0};
    uint64_t count = 0;
    int64_t last_ns = 0;
    replay_rewind(replay);
    for (ReplayTurn turn; (turn = replay_next(replay)).held; free(turn.held), count++) {
        Request request = {.head = SPAN("GET / HTTP/1.1\r\nHost: a\r\n\r\n")};
        replay_make(replay, turn, &request, &storage);
        require_well_formed(&request);
        if (turn.due_ns < last_ns || turn.due_ns >= outline->length_ns ||
            turn.entry >= outline->entry_count)
            abort();
        last_ns = turn.due_ns;
    }
    if (replay_failure(replay) || count != outline->facts.requests ||
        count + replay_facts_skipped(&outline->facts) != outline->facts.lines)
        abort();
    buffer_free(&storage);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    MemoryFile file = memory_file(data, size);
    SourceSpec spec = {.url = &(Url){.authority = "own.test"},
                       .replay = {.file = file.path, .methods = "GET,HEAD,POST", .speed = 3}};
    Replay *replay = replay_open(&spec, SPAN("Accept: a\r\n"), &(Error){0});
    if (replay)
        play(replay);
    replay_close(replay);
    close(file.fd);
    return 0;
}
