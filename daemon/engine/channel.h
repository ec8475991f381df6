#pragma once

#include <list>

#include <absl/container/node_hash_map.h>

#include "daemon/engine/row_labels.h"
#include "daemon/engine/shift.h"
#include "daemon/engine/source.h"
#include "daemon/symbols/symbolizer.h"

namespace iolens {

/// What turning harvests into one profile takes.
struct Assembly {
    Profile& profile;
    StackBuilder& stacks;
    Namers& namers;
    const std::string& host;
};

/// The user stacks of a drain.
struct UserStacks {
    std::map<ProcessKey, AddressSpaces::Stacks> to_name;
    std::vector<Origin*> to_complete;
};

/// A running source, and the way from its kernel tables to rows. One drain is flip(), a grace
/// period, harvest() and publish().
class Channel {
  public:
    Channel(std::unique_ptr<Source> source, const SourcePlan& plan, const SourceSettings& settings);

    const Names& events() const { return events_; }
    const Names& served() const { return served_; }
    std::string detail(const std::string& event) const { return source_->detail(event); }
    std::vector<TableHeader> tables() const;
    Losses losses(const std::string& event) const;

    bool may_rest() const { return source_->may_rest(); }
    Shift& shift() { return shift_; }

    /// Stops publishing those of its events.
    void give_up(const Names& events);
    void stop_serving(const Names& events);
    void mark_trees(const std::list<abi::tree>& trees);
    void survey(bool thorough) { source_->survey(thorough); }
    void book_ongoing() { source_->book_ongoing(); }
    void flip();

    struct Spent {
        uint64_t stacks = 0;
        Duration time;
    };
    /// On stacks, in this epoch.
    const Spent& spent() const { return spent_; }
    /// Once a second. The limit is for all of the source's devices and operations together.
    void advance_epoch(uint32_t stack_limit);

    void harvest(const KernelSymbols& symbols, Namers& namers, UserStacks& stacks);
    void publish(Assembly& assembly);
    void complete(Profile& profile);

  private:
    struct KnownOrigin {
        Origin origin;
        uint64_t last_drain = 0;
    };

    TableHeader header(size_t table) const;
    void add_rows(size_t table, Table& rows, Assembly& assembly);
    void add_slowest(size_t table, Table& rows, Assembly& assembly);
    RowLabels labels_of(const abi::series& series, const Assembly& assembly);
    /// Nothing, if the origin was lost.
    StackId describe_origin(uint64_t id, const abi::series& series, Assembly& assembly,
                            RowLabels& labels);
    void forget_unused_origins();

    std::unique_ptr<Source> source_;
    Shift shift_{source_->probe()};
    Names events_;
    Names served_;
    SourceSettings settings_;
    std::map<std::string, Losses> losses_;  // by event, since the start

    Duration flipped_at_ = monotonic_time();
    Duration covered_;
    Harvest harvest_;
    uint64_t drains_ = 0;

    Spent spent_;
    bool thinned_ = false;

    // An operation may end many drains after its origin was logged.
    absl::node_hash_map<uint64_t, KnownOrigin> origins_;
    size_t prune_above_ = 0;
    uint64_t marked_in_drain_ = 0;
};

}  // namespace iolens
