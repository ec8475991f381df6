#pragma once

#include <map>

#include "daemon/store/sqlite.h"
#include "daemon/store/tiers.h"
#include "lib/profile/codec.h"
#include "lib/query/selection.h"

namespace iolens {

/// Stored profiles as they were read. Decoding them needs neither the store nor its thread.
struct Excerpt {
    std::vector<std::pair<Entry, std::string>> profiles;
    std::map<int64_t, std::vector<std::string>> dictionaries;

    /// Merges the selected rows of each profile into the profile that `target` gives for it.
    /// Returns those that were damaged, and left out.
    StatusOr<std::vector<Entry>> decode(const Selection& selection,
                                        const std::function<Profile&(Span)>& target,
                                        size_t most_rows = SIZE_MAX) const;
};

struct StoredAlert {
    int64_t id = 0;
    Span kept;  // the intervals that overlap it outlive their tier
    std::string data;
};

/// The history file; docs/history.md has its format. For one thread. After a failure, open it
/// again.
class Store {
  public:
    static constexpr const char* kFileName = "history.db";
    static constexpr int64_t kFormat = 2;

    /// Code::kUnimplemented for a newer format, and Code::kDataLoss for a damaged file.
    static StatusOr<Store> open(const std::filesystem::path& directory, int64_t limit_bytes);

    /// Once this returns, the interval survives a power cut.
    Status append(Profile interval, uint64_t first_position, Cursor end);

    /// Rolls up what is finished, and drops what has expired.
    Status tidy();

    StatusOr<Excerpt> read(const std::vector<Entry>& entries);
    /// Plans leave them out from now on.
    void note_damage(const std::vector<Entry>& entries);

    /// Replaces the alert of its id. Past a thousand, the oldest that has ended goes.
    Status put_alert(const StoredAlert& alert);
    StatusOr<std::vector<std::string>> alerts();

    /// Closing it will then not write to the file.
    void abandon() { database_.checkpoint_on_close(false); }

    const Tiers& tiers() const { return tiers_; }

  private:
    /// The dictionary that a tier's new profiles share.
    struct OpenDictionary {
        int64_t id = 0;
        Profile profile;
        DictionarySize stored;
        int64_t bytes = 0;
        size_t chunks = 0;
    };

    Store(Database database, int64_t limit_bytes)
        : database_(std::move(database)), limit_bytes_(limit_bytes) {}
    Status prepare();
    Status load_tiers();
    Status load_kept_spans();
    Status hold_to_limit();
    StatusOr<std::vector<std::string>> read_dictionary(int64_t id);
    Status open_dictionary(size_t tier);
    /// Folds the profile to `most_rows` a table, and further if the log could not take it.
    Status insert(Entry entry, Profile profile, size_t most_rows);
    Status roll_up(size_t tier, const std::vector<Entry>& parts);
    Status make_room(int64_t bytes, int64_t dictionary_in_use);
    Status drop_oldest(size_t tier, int64_t dictionary_in_use);

    // The rest of the limit is for the write-ahead log.
    int64_t file_limit() const {
        return limit_bytes_ - std::min<int64_t>(limit_bytes_ / 4, 32 << 20);
    }
    int64_t largest_write() const { return (limit_bytes_ - file_limit()) / 4; }

    Database database_;
    int64_t limit_bytes_;
    int64_t page_bytes_ = 0;
    Tiers tiers_;
    std::vector<Span> kept_spans_;
    std::array<std::optional<OpenDictionary>, Tiers::kSpecs.size()> dictionaries_;
    int64_t last_dictionary_ = 0;
};

}  // namespace iolens
