/* Before Linux 5.16 there are no folios, and a pointer to one is to a head page. */
#pragma once

#include "../arch/arch.h"

/* A tail page's second word has its lowest bit set. The rest is the head or, in 7.3, can be a mask.
 */
static __always_inline struct folio* folio_of(u64 page) {
    u64 link = word_at(page + WORD);
    return (void*)(!(link & 1) ? page : link >> 32 == 0xffffffff ? page & link : link - 1);
}

/* The first word, whose type differs. */
static __always_inline u64 flags_of(struct folio* folio) {
    return word_at((u64)folio);
}

static __always_inline struct address_space* mapping_of(struct folio* folio, enum access access) {
    if (bpf_core_type_exists(struct folio)) return READ(access, folio, mapping);
    return READ(access, (struct page*)folio, mapping);
}

static __always_inline u64 index_of(struct folio* folio, enum access access) {
    if (bpf_core_type_exists(struct folio)) return READ(access, folio, index);
    return READ(access, (struct page*)folio, index);
}

/* In a field of its own until Linux 6.6, and then in the second page's flags. */
static __always_inline u8 order_of_large_folio(struct folio* folio) {
    struct page* second = (void*)folio + bpf_core_type_size(struct page);
    if (bpf_core_field_exists(second->compound_order)) return BPF_CORE_READ(second, compound_order);
    if (bpf_core_field_exists(folio->_folio_order)) return BPF_CORE_READ(folio, _folio_order);
    return word_at((u64)second);
}
