// What a source gives the collector. docs/architecture.md says how to add one.
#pragma once

#include <memory>

#include "daemon/kernel/kernel_features.h"
#include "daemon/kernel/news_maps.h"
#include "daemon/kernel/probe.h"
#include "daemon/kernel/unwind_maps.h"
#include "daemon/options/sources.h"
#include "daemon/symbols/kernel_symbols.h"
#include "lib/profile/profile.h"
#include "lib/profile/table_spec.h"

namespace iolens {

struct SourceRequest {
    Names events;  // of those that the source offers
    const SourceSettings& settings;
    const KernelFeatures& kernel;
    const UnwindMaps& unwind;
    NewsMaps& news;
    Names served;  // see SourcePlan
    Dialect dialect;

    template <typename Skeleton>
    StatusOr<BpfObject> open() const {
        StatusOr<BpfObject> object = BpfObject::open<Skeleton>(dialect);
        if (!object.ok()) return object;
        unwind.share_with(*object);
        news.share_with(*object);
        return object;
    }

    /// For a source that offers one.
    const std::string& event() const { return *events.begin(); }
};

/// An origin that no ticket refers to is known for at least so many drains after its last sample.
inline constexpr uint32_t kDrainsAnOriginLasts = 5;

/// A sample whose origin is known.
struct Sampled {
    const abi::series& series;
    const Origin& origin;
    const Dictionary& dictionary;
    StackId stack;
    const std::string& path;  // of the origin's file, or empty

    template <typename Note>
    Note note() const {
        Note note;
        std::memcpy(&note, origin.note.data(), sizeof note);
        return note;
    }
};

/// For Source, in the order of its enum in bpf/abi.h.
inline std::vector<TableSpec> tables_of(std::initializer_list<TableName> names) {
    std::vector<TableSpec> tables;
    std::ranges::transform(names, std::back_inserter(tables), table_named);
    return tables;
}

class Source {
  public:
    /// `tables` is indexed by abi::series::table.
    Source(Probe probe, std::vector<TableSpec> tables, std::string detail)
        : probe_(std::move(probe)), tables_(std::move(tables)), detail_(std::move(detail)) {}
    virtual ~Source() = default;

    Probe& probe() { return probe_; }
    const std::vector<TableSpec>& tables() const { return tables_; }

    /// For `status`: how the event is measured, and what is missing from it.
    virtual std::string detail(const std::string& /*event*/) const { return detail_; }

    /// Why it cannot measure one of its events, though it runs.
    virtual Status refusal(const std::string& /*event*/) const { return {}; }

    /// False if its rate of stacks is fixed.
    virtual bool has_budget() const { return true; }
    /// Whether the hook cap may rest it. If so, its hooks must heed control.resting.
    virtual bool may_rest() const { return true; }

    // Called just before a drain flips the tables: every source's first, and then their second.
    // The drain is `thorough` if it ends an interval, or a client may see it.
    virtual void survey(bool /*thorough*/) {}
    virtual void book_ongoing() {}

    /// Called once per drain, before describe(): the place to follow hardware that comes and goes.
    virtual void update(Harvest& /*harvest*/, const KernelSymbols& /*symbols*/) {}

    virtual void describe(const abi::series& /*series*/, RowLabels& /*labels*/) {}
    virtual void describe_sample(const Sampled& /*sample*/, RowLabels& /*labels*/) {}
    /// Called with each table once it has the drain's rows.
    virtual void finish(Table& /*table*/, Dictionary& /*dictionary*/, const std::string& /*host*/) {
    }

    /// Called once all sources' tables have.
    virtual void complete(Profile& /*profile*/) {}

  private:
    Probe probe_;
    std::vector<TableSpec> tables_;
    std::string detail_;
};

using StartedSource = StatusOr<std::unique_ptr<Source>>;

struct SourcePlan {
    Names events;
    StartedSource (*start)(const SourceRequest&);
    Names served;  // other sources' events that need this one to run
};

using SourcePlanner = std::vector<SourcePlan> (*)(const std::vector<std::string>& events);

}  // namespace iolens
