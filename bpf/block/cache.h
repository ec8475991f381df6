/*
 * Reads into the page cache, counted where they become requests, and which of them are refaults.
 * The kernel's own mark of an eviction is gone by then, so this keeps a bounded record of its own.
 */
#pragma once

#include "common.h"

/* A word for each run of pages: a tag, and below it a bit for each page that was evicted. */
enum { RUN_PAGES = 32 };

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, SIZED_AT_LOAD);
    __type(key, u32);
    __type(value, u64);
} evictions SEC(".maps");

/* The files whose cache has been emptied: a tag, and below it how often. */
enum { EMPTIED_SLOTS = 4096 };

struct {
    ARRAY_OF(u64, EMPTIED_SLOTS);
} emptied SEC(".maps");

/* Not by its address: an inode is evicted too. Emptying its cache gives it a new key. */
__noinline u64 key_of_inode(u32 device, u64 number, u32 generation, u32 is_being_emptied) {
    u64 key = mix(mix(device, number), generation);
    u64* times = element(&emptied, key % EMPTIED_SLOTS);
    if (!times) return key;
    bool known = (*times ^ key) >> 32 == 0;
    if (is_being_emptied) *times = (known ? *times : key >> 32 << 32) + 1;
    return known || is_being_emptied ? mix(key, *times) : key;
}

/* A file's runs are neighbours, so that they collide with each other only if it outgrows the
 * record. */
static __always_inline u64* word_of_run(u64 key, u64 run) {
    return element(&evictions, (key + run) & (settings.eviction_slots - 1));
}

static __always_inline u64 tag_of_run(u64 key, u64 run) {
    return mix(key, run) << RUN_PAGES;
}

/* Those of the pages from `first` to before `end` that are in the run. */
static __always_inline u64 bits_in_run(u64 run, u64 first, u64 end) {
    u64 start = run * RUN_PAGES;
    u64 below_end = end - start >= RUN_PAGES ? 0xffffffff : (1ULL << (end - start)) - 1;
    return first > start ? below_end >> (first - start) << (first - start) : below_end;
}

/* Two CPUs that evict from one run can lose a bit. */
__noinline int mark_run(u64 key, u64 run, u64 first, u64 end, u32 evicted) {
    u64* word = word_of_run(key, run);
    if (!word) return 0;
    u64 tag = tag_of_run(key, run), bits = bits_in_run(run, first, end), old = *word;
    bool ours = (old ^ tag) >> RUN_PAGES == 0;
    if (evicted)
        *word = (ours ? old : tag) | bits;
    else if (ours && old & bits)
        *word = old & ~bits;
    return 0;
}

__noinline u32 count_in_run(u64 key, u64 run, u64 first, u64 end) {
    u64* word = word_of_run(key, run);
    if (!word || (*word ^ tag_of_run(key, run)) >> RUN_PAGES) return 0;
    return __builtin_popcount(*word & bits_in_run(run, first, end));
}

enum { MOST_RUNS = 64 };

static __always_inline u64 pages_in(struct folio* folio) {
    if (!(flags_of(folio) >> bpf_core_enum_value(enum pageflags, PG_head) & 1)) return 1;
    return 1ULL << order_of_large_folio((void*)address_of(folio)) % 16;
}

/*
 * Only reclaim evicts. What is truncated or dropped is no refault when it is read again, and
 * nothing tells of the pages that were evicted before that but the removal of the file's last ones.
 */
SEC("tp_btf/mm_filemap_delete_from_page_cache")
int BPF_PROG(on_page_removed, struct folio* folio) {
    enum { FOLIOS_AT_ONCE = 31 };
    struct address_space* mapping = mapping_of(folio, TYPED);
    struct inode* inode = mapping->host;
    bool evicted = OF_TASK(current_task(), flags) & PF_MEMALLOC;
    if (!evicted && !inode->__i_nlink) return 0;
    u64 pages = pages_in(folio);
    u64 key = key_of_inode(inode->i_sb->s_dev, inode->i_ino, inode->i_generation,
                           !evicted && mapping->nrpages <= FOLIOS_AT_ONCE * pages);
    u64 first = index_of(folio, TYPED), end = first + pages;
    for (u64 i = 0; i < MOST_RUNS && (first / RUN_PAGES + i) * RUN_PAGES < end; i++)
        mark_run(key, first / RUN_PAGES + i, first, end, evicted);
    return 0;
}

/* Bytes in the low half, and how many of them are refaults in the high one. */
__noinline u64 measure_cache_read(u64 bio) {
    s64 offset = 0;
    struct inode* inode = (void*)find_cached_pages(bio, &offset);
    if (!inode) return 0;
    u64 bytes = BPF_CORE_READ((struct bio*)bio, bi_iter.bi_size), again = 0;
    u64 key = key_of_inode(BPF_CORE_READ(inode, i_sb, s_dev), BPF_CORE_READ(inode, i_ino),
                           BPF_CORE_READ(inode, i_generation), false);
    u64 first = (u64)offset / PAGE_BYTES, end = (offset + bytes + PAGE_BYTES - 1) / PAGE_BYTES;
    for (u64 i = 0; i < MOST_RUNS && (first / RUN_PAGES + i) * RUN_PAGES < end; i++)
        again += count_in_run(key, first / RUN_PAGES + i, first, end) * (u64)PAGE_BYTES;
    return (again < bytes ? again : bytes) << 32 | bytes;
}

/* Each program has meters of its own, by the op. Returns the weight of its sample. */
__noinline u32 count_cache_read(u32 scratch_slot, u32 refault, u32 bytes) {
    struct series series = {.detail = refault, .op = scratch_slot, .table = CACHE_READS};
    struct meter* meter = bytes ? find_meter(&series, NULL) : NULL;
    if (!meter) return 0;
    meter_amount(meter,
                 (struct measure){.count = bytes / PAGE_BYTES, .sum = bytes, .bytes = bytes});
    series.op = 0;
    return spend_budget(hash_series(&series), bytes / PAGE_BYTES + 1);
}

__noinline int sample_cache_read(u64 origin, u32 refault, u32 bytes, u32 weight) {
    struct ticket read = {.series = {.detail = refault, .table = CACHE_READS},
                          .origin = origin,
                          .bytes = bytes,
                          .weight = weight};
    return weight ? add_amount(&read, bytes / PAGE_BYTES, bytes) : 0;
}

/* `origin` is the bio's, if it has been sampled. */
static __always_inline void note_cache_read(void* ctx, struct bio* bio, u64 origin,
                                            u32 scratch_slot) {
    enum { ANONYMOUS = 1 };
    if (!settings.eviction_slots || (bio->bi_opf & REQ_OP_MASK) != REQ_OP_READ ||
        low_half(bio->bi_io_vec->bv_page->mapping) & ANONYMOUS)
        return;
    u64 bytes = measure_cache_read(address_of(bio));
    u32 again = bytes >> 32, fresh = (u32)bytes - again;
    u32 fresh_weight = count_cache_read(scratch_slot, false, fresh);
    u32 again_weight = count_cache_read(scratch_slot, true, again);
    if (!(fresh_weight | again_weight)) return;
    origin = origin ?: capture_submitter(ctx, bio, CACHE_READS, scratch_slot);
    sample_cache_read(origin, false, fresh, fresh_weight);
    sample_cache_read(origin, true, again, again_weight);
}
