// What the rules look at, and the sums that they share.
#pragma once

#include "lib/diagnose/diagnose.h"

namespace iolens {

/// Below a tenth of a thread, nothing is worth a finding.
inline constexpr double kWorthMentioning = 100e6;

inline constexpr size_t kFramesShown = 24;

struct Observed {
    const Dictionary& dictionary;
    RowKey key;
    const Measure& measure;

    const std::string& label(LabelName name) const { return dictionary.label(key.labels, name); }
    Wait wait() const { return wait_in(dictionary, key.stack); }
    /// Kernel threads wait on others' behalf, and whoever waits for them shows that.
    bool is_user() const;
    /// By its name, which profiles without `kind` have too.
    bool is_io_worker() const { return label("comm"_label).starts_with("iou-wrk"); }
};

/// Some samples of one event, added up.
class Tally {
  public:
    void add(const Observed& sample, double seconds);

    double rate() const { return rate_; }  // nanoseconds per second
    double events_per_second() const { return events_; }
    const Measure& measure() const { return measure_; }

    /// "fio (1234)", and how many more there are.
    std::string who() const;
    std::vector<Sufferer> sufferers() const;
    /// The value of a label that has most of the time.
    std::string most(LabelName label) const;
    /// The heaviest, from the first frame that says what was waited for.
    std::vector<std::string> stack() const;

  private:
    const Dictionary* dictionary_ = nullptr;
    double rate_ = 0;
    double events_ = 0;
    double seconds_ = 1;
    Measure measure_;
    std::map<LabelSetId, uint64_t> by_labels_;
    std::map<StackId, uint64_t> by_stack_;
};

/// One host's part of a profile, under the user's conditions.
class Scene {
  public:
    using Test = std::function<bool(const Observed&)>;
    using Namer = std::function<std::string(const Observed&)>;

    Scene(const Profile& profile, const Profile& previous, std::vector<Condition> where)
        : profile(profile), previous(previous), where_(std::move(where)) {}

    /// Tallies are of time, whatever the event's unit, unless that is bytes.
    Tally tally(TableName event, const Test& test) const;
    /// Samples with an empty name are left out.
    std::map<std::string, Tally> tally_by(TableName event, const Namer& name) const;
    /// Of user threads.
    Tally in_wait(TableName event, Wait wait) const;
    Tally sleeps(Wait wait) const { return in_wait("offcpu"_table, wait); }

    /// Every wait is counted but few have a stack. This brings the samples that have such values of
    /// a label to their exact total.
    double correction(TableName event, LabelName label,
                      const std::function<bool(const std::string&)>& counts) const;

    /// Exact where the conditions allow. Empty if the event was not measured.
    Report report(const Profile& of, TableName event, const std::vector<LabelName>& keys) const;
    std::vector<Condition> conditions_for(const Profile& of, TableName event) const;
    const std::vector<Condition>& conditions() const { return where_; }
    bool knows_cpu_time() const;
    bool has_wall() const;
    /// The same host, with every task: a culprit need not match the conditions that a victim does.
    Scene with_everyone() const;
    Scene before() const { return {previous, previous, where_}; }

    const Profile& profile;
    const Profile& previous;

  private:
    std::vector<Condition> where_;
};

bool was_measured(const Profile& profile, TableName event);
/// Of the label `type` of futex.
bool is_mutex(const std::string& type);

double seconds_of(const Report& report);
std::string per_second(double nanoseconds);

/// Adds to the evidence if the waits are mostly in io_submit.
void note_blocked_submits(const Tally& waits, Finding& finding);

/// With the cost, the victims, the stack and a line of numbers filled in.
Finding finding_from(std::string cause, const Tally& waits);
void scale_costs(double factor, Finding& finding);

// The patterns, which need no `wall`. Each adds what it finds.
using Findings = std::vector<Finding>;
void find_kernel_locks(const Scene& scene, Findings& findings);
void find_user_locks(const Scene& scene, Findings& findings);
void find_blocking_submits(const Scene& scene, Findings& findings);
void find_tag_exhaustion(const Scene& scene, Findings& findings);
void find_throttling(const Scene& scene, Findings& findings);
void find_dirty_throttling(const Scene& scene, Findings& findings);
void find_journal_waits(const Scene& scene, Findings& findings);
void find_memory_reclaim(const Scene& scene, Findings& findings);
void find_slow_devices(const Scene& scene, Findings& findings);
void find_stuck_io(const Scene& scene, Findings& findings);
void find_io_errors(const Scene& scene, Findings& findings);
void find_noisy_neighbours(const Scene& scene, Findings& findings);

/// Whether most of a wait is that of a lock's holder, and so a link in that lock's finding.
bool is_link_of_a_lock(const Scene& scene, Wait wait, double rate);

}  // namespace iolens
