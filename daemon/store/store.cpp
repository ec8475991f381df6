#include "daemon/store/store.h"

#include <sys/stat.h>

#include <fstream>

#include <spdlog/spdlog.h>

#include "lib/profile/fold.h"
#include "lib/profile/merge.h"
#include "lib/profile/waits.h"

namespace iolens {
namespace {

constexpr int64_t kApplicationId = 0x696f6c6e;  // "ioln"
// Small, because every commit rewrites several pages however little it adds.
constexpr int64_t kNewPageBytes = 512;
constexpr int64_t kMostAlerts = 1000;

// Of sampled rows in each table.
constexpr size_t kRowsPerInterval = 50'000;
constexpr size_t kRowsPerRollUp = 6'000;

// A dictionary is held in memory to add to it, and read whole to use it.
constexpr uint32_t kDictionaryEntries = 30'000;
constexpr size_t kDictionaryChunks = 4096;
constexpr size_t kTiersHeldOpen = 2;

/// The statements that each format added.
const std::vector<const char*> kSchema[Store::kFormat] = {
    {"CREATE TABLE profiles (id INTEGER PRIMARY KEY, tier INTEGER NOT NULL, first INTEGER NOT NULL,"
     " last INTEGER NOT NULL, start_ns INTEGER NOT NULL, end_ns INTEGER NOT NULL, dictionary "
     "INTEGER NOT NULL,"
     " run INTEGER NOT NULL, first_position INTEGER NOT NULL, last_position INTEGER NOT NULL, data "
     "BLOB NOT NULL)",
     "CREATE TABLE dictionary_chunks (id INTEGER PRIMARY KEY, data BLOB NOT NULL)"},
    {"CREATE TABLE alerts (id INTEGER PRIMARY KEY, start_ns INTEGER NOT NULL, end_ns INTEGER NOT "
     "NULL, data BLOB NOT NULL)"},
};

/// A chunk's key is its dictionary and its place there, which saves writing an index.
constexpr int64_t chunk_key(int64_t dictionary, size_t chunk = 0) {
    return dictionary << 20 | static_cast<int64_t>(chunk);
}

Status check_format(int64_t application, int64_t format) {
    if (application != kApplicationId || format <= Store::kFormat) return {};
    return error(
        Code::kUnimplemented,
        "it has format {}, and this iolensd reads up to {}: upgrade, or choose another --data-dir",
        format, Store::kFormat);
}

/// Before SQLite sees the file, since merely opening it creates a log.
Status check_header(const std::filesystem::path& path) {
    std::array<char, 72> header{};
    std::ifstream(path, std::ios::binary).read(header.data(), header.size());
    const auto word = [&](size_t offset) {
        int64_t value = 0;
        for (size_t i = offset; i < offset + 4; ++i)
            value = value << 8 | static_cast<uint8_t>(header[i]);
        return value;
    };
    return check_format(word(68), word(60));
}

}  // namespace

StatusOr<Store> Store::open(const std::filesystem::path& directory, int64_t limit_bytes) {
    RETURN_IF_ERROR(check_header(directory / kFileName));
    mknod((directory / kFileName).c_str(), S_IFREG | 0640, 0);  // SQLite would let anyone read it
    ASSIGN_OR_RETURN(Database database, Database::open(directory / kFileName));
    Store store(std::move(database), limit_bytes);
    RETURN_IF_ERROR(store.prepare());
    RETURN_IF_ERROR(store.load_tiers());
    RETURN_IF_ERROR(store.load_kept_spans());
    RETURN_IF_ERROR(store.hold_to_limit());
    return store;
}

Status Store::prepare() {
    // Exclusive, so that no reader can hold the log open past the limit, and nothing is mapped
    // from a disk that may fail.
    RETURN_IF_ERROR(database_.run("PRAGMA locking_mode = EXCLUSIVE"));
    ASSIGN_OR_RETURN(const int64_t application, database_.integer("PRAGMA application_id"));
    ASSIGN_OR_RETURN(const int64_t format, database_.integer("PRAGMA user_version"));
    ASSIGN_OR_RETURN(const int64_t tables, database_.integer("SELECT count(*) FROM sqlite_schema"));
    RETURN_IF_ERROR(check_format(application, format));
    if (tables > 0 && application != kApplicationId)
        return error(Code::kDataLoss, "it is not an iolens history");
    database_.checkpoint_on_close(true);

    RETURN_IF_ERROR(
        database_.run(fmt::format("PRAGMA page_size = {}", kNewPageBytes)));  // if it is new
    ASSIGN_OR_RETURN(page_bytes_, database_.integer("PRAGMA page_size"));
    const int64_t log_bytes = std::min<int64_t>(largest_write(), 2 << 20);
    for (const std::string& setting :
         {fmt::format("wal_autocheckpoint = {}", log_bytes / page_bytes_),
          fmt::format("journal_size_limit = {}", 3 * log_bytes / 2),
          std::string("journal_mode = WAL"), std::string("synchronous = FULL"),
          std::string("secure_delete = OFF")})
        RETURN_IF_ERROR(database_.run("PRAGMA " + setting));
    if (format == kFormat) return {};
    return database_.transact([&] {
        for (const auto& added : std::span(kSchema).subspan(std::max<int64_t>(format, 0)))
            for (const char* statement : added) RETURN_IF_ERROR(database_.run(statement));
        RETURN_IF_ERROR(database_.run(fmt::format("PRAGMA application_id = {}", kApplicationId)));
        return database_.run(fmt::format("PRAGMA user_version = {}", kFormat));
    });
}

Status Store::load_tiers() {
    bool valid = true;
    RETURN_IF_ERROR(database_.run(
        "SELECT id, tier, first, last, start_ns, end_ns, dictionary, length(data), first_position, "
        "run, last_position"
        " FROM profiles ORDER BY id",
        {}, [&](const Database::Row& row) {
            const auto natural = [&](int column) {
                return static_cast<uint64_t>(row.integer(column));
            };
            valid &= natural(1) <= Tiers::kKept;
            if (valid)
                tiers_.add(
                    {row.integer(0),
                     natural(1),
                     row.integer(2),
                     row.integer(3),
                     {absl::FromUnixNanos(row.integer(4)), absl::FromUnixNanos(row.integer(5))},
                     row.integer(6),
                     row.integer(7),
                     natural(8),
                     {natural(9), natural(10)}});
        }));
    if (!valid) return error(Code::kDataLoss, "a profile is in no tier");
    ASSIGN_OR_RETURN(const int64_t last_chunk,
                     database_.integer("SELECT max(id) FROM dictionary_chunks"));
    last_dictionary_ = last_chunk / chunk_key(1);
    return {};
}

/// Shrinks a file that was written under a higher limit.
Status Store::hold_to_limit() {
    ASSIGN_OR_RETURN(const int64_t pages, database_.integer("PRAGMA page_count"));
    if (pages * page_bytes_ > file_limit()) {
        RETURN_IF_ERROR(database_.transact([&] { return make_room(0, 0); }));
        RETURN_IF_ERROR(database_.run("VACUUM"));
        RETURN_IF_ERROR(database_.run("PRAGMA wal_checkpoint(TRUNCATE)"));
    }
    return database_.run(fmt::format("PRAGMA max_page_count = {}", file_limit() / page_bytes_));
}

StatusOr<std::vector<std::string>> Store::read_dictionary(int64_t id) {
    std::vector<std::string> chunks;
    RETURN_IF_ERROR(
        database_.run("SELECT id, data FROM dictionary_chunks WHERE id >= ? AND id < ? ORDER BY id",
                      {chunk_key(id), chunk_key(id + 1)}, [&](const Database::Row& row) {
                          // After a chunk that is missing, every index would mean something else.
                          const bool in_place = row.integer(0) == chunk_key(id, chunks.size());
                          chunks.push_back(in_place ? row.blob(1) : "");
                      }));
    return chunks;
}

StatusOr<Excerpt> Store::read(const std::vector<Entry>& entries) {
    Excerpt excerpt;
    for (const Entry& entry : entries) {
        RETURN_IF_ERROR(database_.run(
            "SELECT data FROM profiles WHERE id = ?", {entry.id},
            [&](const Database::Row& row) { excerpt.profiles.emplace_back(entry, row.blob(0)); }));
        if (excerpt.dictionaries.contains(entry.dictionary)) continue;
        ASSIGN_OR_RETURN(excerpt.dictionaries[entry.dictionary], read_dictionary(entry.dictionary));
    }
    return excerpt;
}

void Store::note_damage(const std::vector<Entry>& entries) {
    Coverage fresh;
    for (const Entry& entry : entries) {
        if (!tiers_.mark_damaged(entry.id)) continue;
        fresh.add(entry.span);
        // If the damage is in the dictionary, all that is added to it would be lost too.
        for (std::optional<OpenDictionary>& open : dictionaries_)
            if (open && open->id == entry.dictionary) open.reset();
    }
    if (!fresh.spans.empty())
        spdlog::error(
            "history: stored profiles from {} to {} are damaged; other tiers stand in for them "
            "where they can",
            format_rfc3339(fresh.extent().start), format_rfc3339(fresh.extent().end));
}

/// Goes on with the tier's last dictionary, unless it is full or damaged.
Status Store::open_dictionary(size_t tier) {
    std::optional<OpenDictionary>& open = dictionaries_[tier];
    if (tiers_[tier].empty()) {
        open.reset();
    } else if (!open) {
        const int64_t id = tiers_[tier].back().dictionary;
        ASSIGN_OR_RETURN(const std::vector<std::string> chunks, read_dictionary(id));
        Decoder decoder;
        Status sound = chunks.empty() ? absl::DataLossError("") : Status();
        int64_t bytes = 0;
        for (const std::string& chunk : chunks) {
            sound.Update(decoder.add_packed(chunk));
            bytes += std::ssize(chunk);
        }
        decoder.keep_unused_stacks();
        const DictionarySize size = DictionarySize::of(decoder.profile.dictionary);
        if (sound.ok()) open = {id, std::move(decoder.profile), size, bytes, chunks.size()};
    }
    if (!open || open->chunks >= kDictionaryChunks || open->bytes > limit_bytes_ / 32 ||
        std::max({open->stored.stacks, open->stored.frames, open->stored.label_sets}) >
            kDictionaryEntries)
        open = OpenDictionary{++last_dictionary_};
    return {};
}

Status Store::insert(Entry entry, Profile profile, size_t most_rows) {
    fold_rare_rows(profile, most_rows);
    const size_t profile_rows = profile.row_count();
    RETURN_IF_ERROR(open_dictionary(entry.tier));
    std::optional<OpenDictionary>& slot = dictionaries_[entry.tier];
    OpenDictionary& shared =
        slot.value();  // NOLINT(bugprone-unchecked-optional-access): just opened
    merge(shared.profile, profile);
    const DictionarySize size = DictionarySize::of(shared.profile.dictionary);
    const std::string chunk =
        size == shared.stored ? "" : pack_dictionary(shared.profile.dictionary, shared.stored);
    const std::string data = pack_without_dictionary(shared.profile);
    shared.profile.tables.clear();
    shared.profile.coverage = {};

    if (most_rows > 0 && std::ssize(chunk) + std::ssize(data) > largest_write()) {
        slot.reset();  // it has entries that will not be stored
        return insert(entry, std::move(profile), std::min(most_rows, profile_rows) / 2);
    }

    entry.dictionary = shared.id;
    entry.bytes = std::ssize(data);
    RETURN_IF_ERROR(database_.transact([&]() -> Status {
        RETURN_IF_ERROR(make_room(entry.bytes + std::ssize(chunk), shared.id));
        if (!chunk.empty())
            RETURN_IF_ERROR(database_.run("INSERT INTO dictionary_chunks VALUES (?, ?)",
                                          {chunk_key(shared.id, shared.chunks++), chunk}));
        const auto stored = [](uint64_t value) { return static_cast<int64_t>(value); };
        return database_.run(
            "INSERT INTO profiles VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING id",
            {stored(entry.tier), entry.first, entry.last, absl::ToUnixNanos(entry.span.start),
             absl::ToUnixNanos(entry.span.end), entry.dictionary, stored(entry.end.run),
             stored(entry.first_position), stored(entry.end.position), data},
            [&](const Database::Row& row) { entry.id = row.integer(0); });
    }));
    tiers_.add(entry);
    shared.stored = size;
    shared.bytes += std::ssize(chunk);
    if (entry.tier >= kTiersHeldOpen) slot.reset();
    return {};
}

Status Store::append(Profile interval, uint64_t first_position, Cursor end) {
    const int64_t number = tiers_.last_number() + 1;
    const Entry entry{.first = number,
                      .last = number,
                      .span = interval.coverage.extent(),
                      .first_position = first_position,
                      .end = end};
    return insert(entry, std::move(interval), kRowsPerInterval);
}

Status Store::roll_up(size_t tier, const std::vector<Entry>& parts) {
    Profile merged;
    for (size_t known = SIZE_MAX; std::exchange(known, tiers_.damaged()) != tiers_.damaged();) {
        merged = {};
        ASSIGN_OR_RETURN(const Excerpt excerpt, read(tiers_.intact_parts(parts).entries));
        ASSIGN_OR_RETURN(const std::vector<Entry> damaged,
                         excerpt.decode({}, [&](Span) -> Profile& { return merged; }));
        note_damage(damaged);
    }

    Entry entry{.tier = tier,
                .first = parts.front().first,
                .last = parts.back().last,
                .span = parts.front().span};
    for (const Entry& part : parts)
        entry.span = {std::min(entry.span.start, part.span.start),
                      std::max(entry.span.end, part.span.end)};
    join_waits(merged);
    merged.coverage.add_missing(entry.span);
    merged.coverage.resolution = entry.span.length();
    return insert(entry, std::move(merged), kRowsPerRollUp);
}

Status Store::tidy() {
    bool rolled = false;
    for (size_t tier = 1; tier < Tiers::kSpecs.size(); ++tier) {
        for (std::vector<Entry> parts; !(parts = tiers_.next_roll_up(tier)).empty(); rolled = true)
            RETURN_IF_ERROR(roll_up(tier, parts));
    }
    // Once a minute is enough, and saves a commit per interval.
    if (!rolled || !tiers_.expired()) return {};
    return database_.transact([&]() -> Status {
        constexpr int kMostAtOnce = 1000;
        std::optional<size_t> tier;
        for (int dropped = 0; dropped < kMostAtOnce && (tier = tiers_.expired()); ++dropped)
            RETURN_IF_ERROR(drop_oldest(*tier, 0));
        return {};
    });
}

Status Store::load_kept_spans() {
    kept_spans_.clear();
    return database_.run("SELECT start_ns, end_ns FROM alerts", {}, [&](const Database::Row& row) {
        kept_spans_.push_back(
            {absl::FromUnixNanos(row.integer(0)), absl::FromUnixNanos(row.integer(1))});
    });
}

Status Store::put_alert(const StoredAlert& alert) {
    RETURN_IF_ERROR(database_.transact([&] {
        RETURN_IF_ERROR(make_room(std::ssize(alert.data), 0));
        RETURN_IF_ERROR(database_.run("REPLACE INTO alerts VALUES (?, ?, ?, ?)",
                                      {alert.id, absl::ToUnixNanos(alert.kept.start),
                                       absl::ToUnixNanos(alert.kept.end), alert.data}));
        // They must leave room for profiles, however small the limit is.
        return database_.run(
            "DELETE FROM alerts WHERE id IN (SELECT id FROM (SELECT id, count(*) OVER newer AS "
            "place, sum(length(data)) OVER newer AS bytes FROM alerts WINDOW newer AS (ORDER BY "
            "end_ns DESC, id DESC)) WHERE place > ? OR bytes > ?)",
            {kMostAlerts, limit_bytes_ / 8});
    }));
    return load_kept_spans();
}

StatusOr<std::vector<std::string>> Store::alerts() {
    std::vector<std::string> alerts;
    RETURN_IF_ERROR(
        database_.run("SELECT data FROM alerts ORDER BY id", {},
                      [&](const Database::Row& row) { alerts.push_back(row.blob(0)); }));
    return alerts;
}

Status Store::make_room(int64_t bytes, int64_t dictionary_in_use) {
    const int64_t pages_needed = bytes * 17 / 16 / page_bytes_ + 64;  // with headers and splits
    while (true) {
        ASSIGN_OR_RETURN(const int64_t pages, database_.integer("PRAGMA page_count"));
        ASSIGN_OR_RETURN(const int64_t free, database_.integer("PRAGMA freelist_count"));
        const std::optional<size_t> tier = tiers_.victim();
        if (!tier || pages - free + pages_needed <= file_limit() / page_bytes_) return {};
        RETURN_IF_ERROR(drop_oldest(*tier, dictionary_in_use));
    }
}

Status Store::drop_oldest(size_t tier, int64_t dictionary_in_use) {
    Entry entry = tiers_[tier].front();
    tiers_.remove_oldest(tier);
    if (tier == 0 &&
        std::ranges::any_of(kept_spans_, [&](Span kept) { return kept.overlaps(entry.span); })) {
        entry.tier = Tiers::kKept;
        tiers_.add(entry);
        return database_.run("UPDATE profiles SET tier = ? WHERE id = ?",
                             {int64_t{Tiers::kKept}, entry.id});
    }
    RETURN_IF_ERROR(database_.run("DELETE FROM profiles WHERE id = ?", {entry.id}));
    if (tiers_.uses_at_edge(entry.dictionary) || entry.dictionary == dictionary_in_use) return {};
    return database_.run("DELETE FROM dictionary_chunks WHERE id >= ? AND id < ?",
                         {chunk_key(entry.dictionary), chunk_key(entry.dictionary + 1)});
}

}  // namespace iolens
