// Every label of iolens's own. Code names one as "comm"_label, which compiles only if it is here.
#pragma once

#include "lib/schema/name.h"

namespace iolens {
namespace schema {

/// Whose it is, and so which tables have it.
enum class Scope {
    kHost,    // in every row
    kFleet,   // a host's too, but only the fleet store knows it
    kTask,    // in every sample
    kRecord,  // in the samples of a command that is being recorded
    kEvent,   // in the tables that list it
    kQuery,   // in no stored row: a client adds it when it is a key
    kFrame,   // no label, but a key that comes from the stack
};

/// When rare rows are folded and its values become "[other]". Any label whose values have no bound
/// must fold: see fold_rare_rows().
enum class Folds { kNever, kBeforeStacks, kFirst, kIfNeeded };

/// Where the fleet store keeps it. The columns are those of the released schema.sql, so a new
/// label goes in the arrays, and a host's static label may have its name.
enum class Stored { kInArrays, kInColumn };

struct Label {
    std::string_view name;
    Scope scope;
    Folds folds;
    Stored stored = Stored::kInArrays;
};

inline constexpr Label kLabels[] = {
    {"host", Scope::kHost, Folds::kNever, Stored::kInColumn},
    {"kernel", Scope::kFleet, Folds::kNever, Stored::kInColumn},

    {"comm", Scope::kTask, Folds::kIfNeeded, Stored::kInColumn},
    {"pid", Scope::kTask, Folds::kFirst, Stored::kInColumn},
    {"tid", Scope::kTask, Folds::kBeforeStacks},
    {"kind", Scope::kTask, Folds::kNever},
    {"title", Scope::kTask, Folds::kIfNeeded},
    {"cgroup", Scope::kTask, Folds::kIfNeeded, Stored::kInColumn},
    {"unit", Scope::kTask, Folds::kIfNeeded, Stored::kInColumn},
    {"container", Scope::kTask, Folds::kIfNeeded, Stored::kInColumn},
    {"namespace", Scope::kTask, Folds::kIfNeeded},
    {"pod", Scope::kTask, Folds::kIfNeeded},
    {"tree", Scope::kRecord, Folds::kFirst, Stored::kInColumn},

    {"device", Scope::kEvent, Folds::kNever, Stored::kInColumn},
    {"kname", Scope::kEvent, Folds::kNever, Stored::kInColumn},
    {"partition", Scope::kEvent, Folds::kNever, Stored::kInColumn},
    {"level", Scope::kEvent, Folds::kNever, Stored::kInColumn},
    {"multipath", Scope::kEvent, Folds::kNever},
    {"op", Scope::kEvent, Folds::kNever, Stored::kInColumn},
    {"stage", Scope::kEvent, Folds::kNever, Stored::kInColumn},
    {"by", Scope::kEvent, Folds::kNever},
    {"action", Scope::kEvent, Folds::kNever, Stored::kInColumn},
    {"since", Scope::kEvent, Folds::kIfNeeded, Stored::kInColumn},
    {"request", Scope::kEvent, Folds::kIfNeeded, Stored::kInColumn},
    {"punted", Scope::kEvent, Folds::kNever, Stored::kInColumn},
    {"state", Scope::kEvent, Folds::kNever, Stored::kInColumn},
    {"syscall", Scope::kEvent, Folds::kNever, Stored::kInColumn},
    {"type", Scope::kEvent, Folds::kNever, Stored::kInColumn},
    {"lock", Scope::kEvent, Folds::kIfNeeded, Stored::kInColumn},
    {"class", Scope::kEvent, Folds::kNever, Stored::kInColumn},
    {"caller", Scope::kEvent, Folds::kNever, Stored::kInColumn},
    {"holder", Scope::kEvent, Folds::kIfNeeded, Stored::kInColumn},
    {"wait", Scope::kEvent, Folds::kNever},
    {"waker", Scope::kEvent, Folds::kFirst},
    {"waker_tid", Scope::kEvent, Folds::kBeforeStacks},
    {"holder_tid", Scope::kEvent, Folds::kBeforeStacks},
    {"began", Scope::kEvent, Folds::kBeforeStacks},  // joins the parts of one wait; no key
    {"fact", Scope::kEvent, Folds::kNever},
    {"value", Scope::kEvent, Folds::kIfNeeded},
    {"file", Scope::kEvent, Folds::kIfNeeded},  // and before that into its directory
    {"dir", Scope::kEvent, Folds::kIfNeeded},
    {"mount", Scope::kEvent, Folds::kIfNeeded},
    {"fs", Scope::kEvent, Folds::kNever},
    {"fs_dev", Scope::kEvent, Folds::kIfNeeded},
    {"dirtier", Scope::kEvent, Folds::kIfNeeded},
    {"dirtier_pid", Scope::kEvent, Folds::kFirst},
    {"refault", Scope::kEvent, Folds::kNever},
    {"seen", Scope::kEvent, Folds::kNever},
    {"start", Scope::kEvent, Folds::kIfNeeded},
    {"offset", Scope::kEvent, Folds::kIfNeeded},
    {"time", Scope::kQuery, Folds::kNever},

    {"dso", Scope::kFrame, Folds::kNever},
    {"symbol", Scope::kFrame, Folds::kNever},
    {"layer", Scope::kFrame, Folds::kNever},
};

constexpr bool has_scope(std::string_view label, Scope scope) {
    const Label* declared = find_declared(kLabels, label);
    return declared && declared->scope == scope;
}

}  // namespace schema

struct LabelName : Name {
    using Name::Name;
};

template <Literal Text>
    requires(find_declared(schema::kLabels, Text.view()) != nullptr)
consteval LabelName operator""_label() {
    return LabelName(find_declared(schema::kLabels, Text.view())->name);
}

}  // namespace iolens
