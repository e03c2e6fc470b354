/*
 * Every connection, found by its socket number or by its flow. Connections lie in pages that never
 * move. The hash table grows by linear hashing: each new slot past the first page splits two
 * buckets, so there is never a pause to rehash millions of connections.
 */
#pragma once

#include "tcp/connection.h"

enum { TCP_PAGE_SLOTS = 1024, TCP_BUCKETS_PER_SLOT = 2 };

/* Buckets and chains hold 1 + a socket number, or 0 at the end. */
typedef struct {
    TcpConnection slots[TCP_PAGE_SLOTS];
    uint32_t buckets[TCP_PAGE_SLOTS * TCP_BUCKETS_PER_SLOT];
} TcpPage;

/* All zeros but for the key is an empty table. */
typedef struct {
    uint64_t key[4];
    TcpPage **pages;
    uint32_t slot_count, bucket_count;
    uint32_t free_chain;
} TcpTable;

static inline TcpConnection *tcp_table_at(const TcpTable *table, uint32_t socket)
{
    return &table->pages[socket / TCP_PAGE_SLOTS]->slots[socket % TCP_PAGE_SLOTS];
}

TcpConnection *tcp_table_find(const TcpTable *table, const TcpFlow *flow);

/* A connection that is all zeros but for its flow, which must be new, and its socket number. */
TcpConnection *tcp_table_add(TcpTable *table, const TcpFlow *flow);

/* Frees the connection's flow for another. It keeps its slot. */
void tcp_table_unlink(TcpTable *table, TcpConnection *connection);

/* Frees the slot of a connection that has been unlinked. */
void tcp_table_release(TcpTable *table, TcpConnection *connection);

void tcp_table_free(TcpTable *table);
