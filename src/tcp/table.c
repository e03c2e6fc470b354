#include "tcp/table.h"

#include <assert.h>
#include <stdlib.h>

#include "base/memory.h"

enum { PAGE_BUCKETS = TCP_PAGE_SLOTS * TCP_BUCKETS_PER_SLOT };

static uint32_t *bucket_at(const TcpTable *table, uint32_t index)
{
    return &table->pages[index / PAGE_BUCKETS]->buckets[index % PAGE_BUCKETS];
}

static uint32_t top_bit(uint32_t number)
{
    return UINT32_C(1) << (31 - __builtin_clz(number));
}

/* The low bits of the hash choose the bucket. If that does not exist yet, one bit fewer does. */
static inline uint32_t *bucket_of(const TcpTable *table, const TcpFlow *flow)
{
    uint32_t top = top_bit(table->bucket_count);
    uint32_t index = tcp_flow_hash(flow, table->key) & (2 * top - 1);
    return bucket_at(table, index < table->bucket_count ? index : index - top);
}

static void push(uint32_t *chain, TcpConnection *connection)
{
    connection->chain = *chain;
    *chain = (uint32_t)connection->socket + 1;
}

/* Adds a bucket, and shares out the one that stood in for it until now. */
static void split(TcpTable *table)
{
    uint32_t added = table->bucket_count++;
    uint32_t *old = bucket_at(table, added - top_bit(added)), link = *old;
    *old = 0;
    while (link) {
        TcpConnection *connection = tcp_table_at(table, link - 1);
        link = connection->chain;
        push(bucket_of(table, &connection->flow), connection);
    }
}

static uint32_t new_slot(TcpTable *table)
{
    if (table->slot_count % TCP_PAGE_SLOTS == 0) {
        size_t page = table->slot_count / TCP_PAGE_SLOTS;
        table->pages = memory_resize(table->pages, page + 1, sizeof(TcpPage *));
        table->pages[page] = memory_aligned(64, sizeof(TcpPage));
    }
    if (!table->bucket_count)
        table->bucket_count = PAGE_BUCKETS;
    while (table->bucket_count < (table->slot_count + 1) * TCP_BUCKETS_PER_SLOT)
        split(table);
    return table->slot_count++;
}

TcpConnection *tcp_table_find(const TcpTable *table, const TcpFlow *flow)
{
    for (uint32_t link = table->bucket_count ? *bucket_of(table, flow) : 0; link;) {
        TcpConnection *connection = tcp_table_at(table, link - 1);
        if (tcp_flow_equals(&connection->flow, flow))
            return connection;
        link = connection->chain;
    }
    return NULL;
}

TcpConnection *tcp_table_add(TcpTable *table, const TcpFlow *flow)
{
    uint32_t socket = table->free_chain ? table->free_chain - 1 : new_slot(table);
    TcpConnection *connection = tcp_table_at(table, socket);
    table->free_chain = connection->chain; /* which is 0 in a new slot */
    *connection = (TcpConnection){.flow = *flow, .socket = (int)socket};
    push(bucket_of(table, flow), connection);
    return connection;
}

void tcp_table_unlink(TcpTable *table, TcpConnection *connection)
{
    uint32_t *link = bucket_of(table, &connection->flow);
    while (*link != (uint32_t)connection->socket + 1) {
        assert(*link);
        link = &tcp_table_at(table, *link - 1)->chain;
    }
    *link = connection->chain;
}

void tcp_table_release(TcpTable *table, TcpConnection *connection)
{
    push(&table->free_chain, connection);
}

void tcp_table_free(TcpTable *table)
{
    for (size_t page = 0; page * TCP_PAGE_SLOTS < table->slot_count; page++)
        free(table->pages[page]);
    free(table->pages);
}
