// What a source gives the collector. To add one, write its BPF file, subclass Source, and list it
// in catalogue.cpp.
#pragma once

#include <memory>

#include "daemon/collect/tables.h"
#include "daemon/kernel/kernel_features.h"
#include "daemon/kernel/probe.h"
#include "daemon/kernel/unwind_maps.h"
#include "daemon/symbols/kernel_symbols.h"
#include "lib/profile/profile.h"

namespace iolens {

struct SourceSettings {
    uint32_t frequency = 49;
    uint32_t stack_rate = 500;    // a second, for each device and operation
    double stack_budget = 0.005;  // of the host's CPU time
    double hook_cap = 0;          // the same; 0 for none
    Duration stuck_after = absl::Seconds(2);
    bool all_sleeps = false;
    bool function_hooks = true;
    bool lock_tracepoints = true;

    bool operator==(const SourceSettings&) const = default;

    /// A second, for a whole source.
    uint32_t stack_limit() const { return 4 * stack_rate; }
};

struct SourceRequest {
    Names events;  // of those that the source offers
    const SourceSettings& settings;
    const KernelFeatures& kernel;

    const UnwindMaps* unwind = nullptr;  // null while a name is only being checked

    template <typename Skeleton>
    StatusOr<BpfObject> open() const {
        StatusOr<BpfObject> object = BpfObject::open<Skeleton>();
        if (object.ok()) unwind->share_with(*object);
        return object;
    }

    /// For a source that offers one.
    const std::string& event() const { return *events.begin(); }
};

/// A sample whose origin is known.
struct Sampled {
    const abi::series& series;
    const Origin& origin;
    const Dictionary& dictionary;
    StackId stack;

    template <typename Note>
    Note note() const {
        Note note;
        std::memcpy(&note, origin.note.data(), sizeof note);
        return note;
    }
};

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

    /// False if its rate of stacks is fixed.
    virtual bool has_budget() const { return true; }
    /// Whether the hook cap may rest it. If so, its hooks must heed control.resting.
    virtual bool may_rest() const { return true; }

    /// Called once per drain, before describe(): the place to follow hardware that comes and goes.
    virtual void update(Harvest& /*harvest*/, const KernelSymbols& /*symbols*/) {}

    virtual void describe(const abi::series& /*series*/, Labels& /*labels*/) {}
    virtual void describe_sample(const Sampled& /*sample*/, Labels& /*labels*/) {}
    /// Called with each table once it has the drain's rows.
    virtual void finish(Table& /*table*/, const Dictionary& /*dictionary*/) {}

  private:
    Probe probe_;
    std::vector<TableSpec> tables_;
    std::string detail_;
};

using StartedSource = StatusOr<std::unique_ptr<Source>>;

StartedSource start_cpu(const SourceRequest& request);
StartedSource start_block(const SourceRequest& request);
StartedSource start_aio(const SourceRequest& request);
StartedSource start_uring(const SourceRequest& request);
StartedSource start_offcpu(const SourceRequest& request);
StartedSource start_lock(const SourceRequest& request);

// Events that the user names.
Status check_tracepoint(const SourceRequest& request);
Status check_function(const SourceRequest& request);
StartedSource start_counter(const SourceRequest& request);
StartedSource start_tracepoint(const SourceRequest& request);
StartedSource start_function(const SourceRequest& request);

}  // namespace iolens
