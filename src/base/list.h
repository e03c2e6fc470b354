/* A doubly linked ring whose nodes live inside the items. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Both the list's own anchor and an item's place in it. */
typedef struct ListNode {
    struct ListNode *next, *previous;
} ListNode;

/* The item of `type` whose `member` is at `pointer`. */
#define CONTAINER_OF(pointer, type, member)                                                        \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

/* Makes an empty list, or a node that is in none. */
static inline void list_init(ListNode *node)
{
    node->next = node->previous = node;
}

static inline bool list_is_empty(const ListNode *list)
{
    return list->next == list;
}

static inline void list_insert_after(ListNode *place, ListNode *node)
{
    *node = (ListNode){place->next, place};
    place->next->previous = node;
    place->next = node;
}

static inline void list_append(ListNode *list, ListNode *node)
{
    list_insert_after(list->previous, node);
}

/* Harmless on a node that is in no list. */
static inline void list_remove(ListNode *node)
{
    node->previous->next = node->next;
    node->next->previous = node->previous;
    list_init(node);
}
