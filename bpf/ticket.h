/*
 * Carries an operation from the hook that starts it to the one that ends it. Tickets are in an
 * array with open addressing: no lock, and no counter or list that all CPUs write to.
 */
#pragma once

#include "arch/arch.h"

struct {
    ARRAY_OF(struct ticket_slot, SIZED_AT_LOAD);
} tickets SEC(".maps");

/* The verifier lets no one compute with a pointer, until it has passed through memory. */
struct ticket_owner {
    u64 object; /* a kernel address, aligned to TICKET_SCOPES */
    u64 scope;  /* tells apart several tickets on one object */
};

enum { TICKET_SCOPES = 8, BEING_FILLED = 1, NO_TICKET = 0x7fffffff };

/* Inverted, so that it is neither free nor BEING_FILLED even for NULL. */
static __always_inline u64 ticket_key(const struct ticket_owner* owner) {
    return ~(owner->object | owner->scope);
}

static __always_inline struct ticket_owner owner_of(u64 key) {
    return (struct ticket_owner){~key - ~key % TICKET_SCOPES, ~key % TICKET_SCOPES};
}

/* Probe 0 is the object's home. */
static __always_inline u32 ticket_index(u32 object, u32 probe) {
    u64 hash = mix(0, object);
    return ((hash >> 32) + probe * (hash | 1)) & (limits.tickets - 1);
}

/* Most objects have none, and learn that from one cache line. */
static __always_inline bool may_have_ticket(const void* object) {
    struct ticket_slot* home = element(&tickets, ticket_index(low_half(object), 0));
    return home && home->key | home->displaced;
}

__noinline u32 locate_key(u64 key) {
    for (u32 probe = 0; probe < MAX_PROBES; probe++) {
        u32 index = ticket_index(owner_of(key).object, probe);
        struct ticket_slot* slot = element(&tickets, index);
        if (!slot) break;
        if (slot->key == key) return index;
        if (probe == 0 && !slot->displaced) break;
    }
    return NO_TICKET;
}

__takes_pointers u32 locate_ticket(const struct ticket_owner* owner) {
    return owner ? locate_key(ticket_key(owner)) : NO_TICKET;
}

static __always_inline void count_displaced(u32 object, s64 change) {
    struct ticket_slot* home = element(&tickets, ticket_index(object, 0));
    if (home) add_atomically(&home->displaced, change);
}

/* Returns the index of a slot that is BEING_FILLED. */
__noinline u32 reserve_ticket(u32 object) {
    for (u32 probe = 0; probe < MAX_PROBES; probe++) {
        u32 index = ticket_index(object, probe);
        struct ticket_slot* slot = element(&tickets, index);
        if (!slot) break;
        if (slot->key || compare_and_swap(&slot->key, 0, BEING_FILLED)) continue;
        if (probe) count_displaced(object, 1);
        return index;
    }
    return NO_TICKET;
}

__takes_pointers int place_ticket(const struct ticket_owner* owner, const struct ticket* ticket) {
    if (!owner || !ticket) return false;
    struct ticket_slot* slot = element(&tickets, reserve_ticket(owner->object));
    if (!slot) return false;
    slot->ticket = *ticket;
    order_accesses(); /* a scan must not take the last ticket for this one */
    slot->key = ticket_key(owner);
    return true;
}

/* Moves the ticket to *out, unless that is NULL. False if there is none. */
__takes_pointers int remove_ticket(const struct ticket_owner* owner, struct ticket* out) {
    if (!owner) return false;
    u64 key = ticket_key(owner);
    u32 index = locate_key(key);
    struct ticket_slot* slot = element(&tickets, index);
    if (!slot) return false;
    if (out) *out = slot->ticket;
    if (compare_and_swap(&slot->key, key, 0) == key && index != ticket_index(owner->object, 0))
        count_displaced(owner->object, -1);
    return true;
}

static __always_inline bool has_ticket(u64 object, u64 scope) {
    return locate_key(ticket_key(&(struct ticket_owner){object, scope})) != NO_TICKET;
}

static __always_inline struct ticket* find_ticket(const void* object, u64 scope) {
    if (!may_have_ticket(object)) return NULL;
    struct ticket_owner owner = {passed_address(object), scope};
    struct ticket_slot* slot = element(&tickets, locate_ticket(&owner));
    if (!slot) return NULL;
    barrier_var(slot); /* or clang adds the offset before the check */
    return &slot->ticket;
}

/* False if there is no room. Replaces a ticket that was left behind: addresses are reused. */
static __always_inline bool issue_ticket(const void* object, u64 scope,
                                         const struct ticket* ticket) {
    struct ticket* stale = find_ticket(object, scope);
    if (stale) {
        *stale = *ticket;
        return true;
    }
    struct ticket_owner owner = {passed_address(object), scope};
    return place_ticket(&owner, ticket);
}

/* Moves the object's ticket, if it has one, to *out. */
static __always_inline bool redeem_ticket(const void* object, u64 scope, struct ticket* out) {
    if (!may_have_ticket(object)) return false;
    struct ticket_owner owner = {passed_address(object), scope};
    return remove_ticket(&owner, out);
}

static __always_inline void cancel_ticket(const void* object, u64 scope) {
    redeem_ticket(object, scope, NULL);
}
