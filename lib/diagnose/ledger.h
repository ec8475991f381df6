// The rows of `wall`, by thread and process.
#pragma once

#include "lib/diagnose/diagnose.h"

namespace iolens {

/// "pod shop/db-0", or else the systemd unit, or nothing.
std::string unit_of(const Dictionary& dictionary, LabelSetId labels);

/// A process.
struct Program {
    std::string pid;
    std::string comm;  // of its main thread, where that is known
    std::string title;
    std::string cgroup;
    std::string unit;  // see unit_of()
    bool kernel = false;
    /// The same for processes that are alike, also at another time.
    std::string role;

    /// The title, where that says more.
    const std::string& name() const { return title.find(' ') == std::string::npos ? comm : title; }
    /// "fio (1234, backup.service)"
    std::string who() const;
};

/// A row: the time that one thread spent in one way.
struct Spell {
    const Program* process;
    std::string_view tid, comm, state, wait, syscall, file, mount, fs, device, waker, waker_tid,
        holder_tid;
    StackId stack;
    const Measure* measure;
    double lifetime;   // of its thread, within the range
    bool chosen;       // by the user's conditions
    double scale = 1;  // with its share of the thread's blocked time that no sample explains

    double time() const { return scale * static_cast<double>(measure->sum); }
    bool is_idle() const { return state == "idle"; }
    bool is_running() const { return state == "running"; }
};

class Spells : public std::vector<const Spell*> {
  public:
    using Field = std::string_view Spell::*;

    double time() const;
    // Of the waits that have ended.
    double count() const;
    double mean() const;
    double longest() const;

    Spells where(const std::function<bool(const Spell&)>& test) const;
    /// The longest first. Those with an empty name are left out.
    std::vector<std::pair<std::string, Spells>> by(
        const std::function<std::string(const Spell&)>& name) const;
    /// The value that has most of the time, other than none.
    std::string most(Field field) const;
    /// The longest first.
    std::vector<std::pair<const Program*, double>> processes() const;
    StackId main_stack() const;
};

/// A wait that had not ended when a drain looked.
struct Hang {
    Time since;
    Duration age;
    bool goes_on;  // at the end of the range
};

class Ledger {
  public:
    /// Empty if the profile has no `wall`.
    Ledger(const Profile& profile, const std::string& host, const std::vector<Condition>& where);
    Ledger(const Ledger&) = delete;

    const Spells& all() const { return all_; }
    const Spells& of_thread(std::string_view tid) const { return find(by_thread_, tid); }
    const Spells& of_process(std::string_view pid) const { return find(by_process_, pid); }
    const Spells& of_role(std::string_view role) const { return find(by_role_, role); }
    /// Null if it has no rows.
    const Program* process(std::string_view pid) const;

    /// The oldest among those of the spells' threads and waits.
    std::optional<Hang> hang_in(const Spells& spells) const;
    /// For how long any process of the role was there.
    double presence(std::string_view role) const;
    /// Nanoseconds a second.
    double rate(double time) const { return time / seconds_; }
    double seconds() const { return seconds_; }

    const Profile& profile;

  private:
    using Index = absl::flat_hash_map<std::string_view, Spells>;

    static const Spells& find(const Index& index, std::string_view key);
    void add_processes(const Table& wall, const std::string& host);
    void share_out_unsampled();
    void add_hangs(const std::string& host);

    double seconds_ = 1;
    std::map<std::string, Program, std::less<>> processes_;
    std::vector<Spell> spells_;
    Spells all_;
    Index by_thread_, by_process_, by_role_;
    std::map<std::pair<std::string_view, std::string_view>, Hang> hangs_;  // by tid and wait
};

}  // namespace iolens
