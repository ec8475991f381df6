/* Carries an operation from the hook that starts it to the one that ends it. */
#pragma once

#include "source.h"

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, SIZED_AT_LOAD);
    __type(key, struct ticket_key);
    __type(value, struct ticket);
} tickets SEC(".maps");

/* Tickets per hash of the object. Most objects have none, and learn that from one load. */
__u32 ticket_filter[TICKET_FILTER_SLOTS];

static __always_inline u32* ticket_count(const void* object) {
    /* The verifier lets no one multiply a pointer, but half of one is a number. */
    u32 low;
    asm("%0 = %1" : "=w"(low) : "w"((u32)(u64)object));
    return &ticket_filter[mix(0, low) % TICKET_FILTER_SLOTS];
}

static __always_inline struct ticket* find_ticket(const void* object, u64 scope) {
    if (!*ticket_count(object)) return NULL;
    struct ticket_key key = {(u64)object, scope};
    return bpf_map_lookup_elem(&tickets, &key);
}

/* False if there is no room. Replaces a ticket that was left behind: addresses are reused. */
static __always_inline bool issue_ticket(const void* object, u64 scope,
                                         const struct ticket* ticket) {
    struct ticket_key key = {(u64)object, scope};
    struct ticket* stale = find_ticket(object, scope);
    if (stale) {
        *stale = *ticket;
        return true;
    }
    if (bpf_map_update_elem(&tickets, &key, ticket, BPF_NOEXIST) != 0) return false;
    __sync_fetch_and_add(ticket_count(object), 1);
    return true;
}

static __always_inline void cancel_ticket(const void* object, u64 scope) {
    struct ticket_key key = {(u64)object, scope};
    if (*ticket_count(object) && bpf_map_delete_elem(&tickets, &key) == 0)
        __sync_fetch_and_add(ticket_count(object), -1);
}

/* Moves the object's ticket, if it has one, to *out. */
static __always_inline bool redeem_ticket(const void* object, u64 scope, struct ticket* out) {
    struct ticket* ticket = find_ticket(object, scope);
    if (!ticket) return false;
    *out = *ticket;
    cancel_ticket(object, scope);
    return true;
}
