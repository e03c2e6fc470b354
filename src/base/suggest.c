#include "base/suggest.h"

#include <ctype.h>

#include "base/bounds.h"

enum { LONGEST_NAME = 40 };

static bool same_letter(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* The fewest insertions, deletions, replacements and swaps of neighbours that turn a into b. */
static size_t edit_distance(Span a, Span b)
{
    size_t cost[LONGEST_NAME + 1][LONGEST_NAME + 1] = {0};
    for (size_t i = 0; i <= a.length; i++) {
        for (size_t j = 0; j <= b.length; j++) {
            if (!i || !j) {
                cost[i][j] = i + j;
                continue;
            }
            cost[i][j] = min_u64(min_u64(cost[i - 1][j], cost[i][j - 1]) + 1,
                                 cost[i - 1][j - 1] + !same_letter(a.data[i - 1], b.data[j - 1]));
            if (i > 1 && j > 1 && same_letter(a.data[i - 1], b.data[j - 2]) &&
                same_letter(a.data[i - 2], b.data[j - 1]))
                cost[i][j] = min_u64(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    }
    return cost[a.length][b.length];
}

void suggest_offer(Suggestion *suggestion, const char *name)
{
    Span typed = suggestion->typed, known = span_of(name);
    if (typed.length > LONGEST_NAME || known.length > LONGEST_NAME)
        return;
    size_t distance = edit_distance(typed, known);
    bool near = distance <= (typed.length + 2) / 4 ||
                (typed.length >= 3 && memmem(known.data, known.length, typed.data, typed.length));
    if (near && (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = name;
        suggestion->distance = distance;
    }
}
