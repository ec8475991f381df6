// The waits of one kind that processes of one role spend in one place, and how they compare.
#pragma once

#include "lib/diagnose/known_facts.h"
#include "lib/diagnose/queues.h"
#include "lib/diagnose/scene.h"
#include "lib/query/prefixes.h"
#include "lib/query/wait_reason.h"

namespace iolens {

/// One host at one time.
struct Period {
    Period(const Profile& profile, const std::string& host, const std::vector<Condition>& where)
        : ledger(profile, host, where), queues(ledger, host), facts(profile, host) {}

    Ledger ledger;
    Queues queues;
    KnownFacts facts;
};

/// Whether a spell of a baseline is of the same waits.
using Likeness = std::function<bool(const Period&, const Spell&)>;

struct Pattern {
    double pace = 0;  // threads that wait, while the role is there
    double cpus = 0;  // that the role runs on, likewise
    double count = 0;
    double mean = 0;
    double longest = 0;
};

struct Stall {
    Spells spells;
    std::string kind;  // "disk", or else a wait's name
    std::string place;
    // Those that have most of the time.
    const Program* process;
    std::string wait, syscall, file, mount;

    double cost;   // nanoseconds a second
    double share;  // of the whole time of the threads that have most of it
    std::optional<Hang> hang;
    Pattern now;
    std::optional<Pattern> usual;  // if the role was there in a baseline: in the calmest
    const Period* usual_period = nullptr;
    double most_pace_before = 0;  // in any of them

    /// Much of its threads' time.
    bool is_large() const;
    /// One wait was long.
    bool is_halt() const;
    /// Each wait takes so many times as long as it did.
    bool is_slower(double times) const;
    /// There is much more of it for the same work.
    bool is_commoner() const;
    bool has_grown() const { return is_slower(4) || is_commoner(); }
    /// It is known to have been so before.
    bool is_steady() const;
    bool matters() const;
};

/// A host's waits, and the findings that they come to.
struct Inquiry {
    const Scene& scene;
    const Period& now;
    std::span<const Period* const> baselines;
    Findings& findings;                 // which start as those of the patterns
    std::vector<std::string>& healthy;  // large waits that are no finding

    Stall measure(const Spells& spells, std::string kind, std::string place,
                  const Likeness& like) const;
    /// Of the threads that the conditions choose, costliest first.
    std::vector<Stall> stalls() const;

    /// A pattern's finding of one of those causes about any of the stall's processes, or null.
    Finding* pattern_for(const Stall& stall, const Prefixes& causes) const;
    /// `what` follows "waits ... for".
    Finding describe(const Stall& stall, std::string cause, const std::string& what) const;
    /// Gives a finding the stall's sufferers, history and chain.
    void attach(const Stall& stall, Finding& finding) const;
    /// Attaches, and merges it with any that has the same cause, place and culprit.
    void report(const Stall& stall, Finding finding) const;
};

// The judges. Each adds to the findings, or improves them.
void judge_disk_stall(const Inquiry& inquiry, const Stall& stall);
void judge_cpu_stall(const Inquiry& inquiry, const Stall& stall);
void judge_other_stall(const Inquiry& inquiry, const Stall& stall);
/// A device that seems slow may only lack a CPU for its kernel threads.
void find_starved_devices(const Inquiry& inquiry);
void find_stolen_time(const Inquiry& inquiry);
void find_app_waits(const Inquiry& inquiry);
void find_peer_waits(const Inquiry& inquiry);

/// Of a chain that ends at a thread which a limit, a freeze or a stop holds up: that is the root.
void blame_what_holds_up(const Inquiry& inquiry, const Spells& waits, Finding& finding);

/// The limits of a process's memory, as evidence and advice. False if none was reached.
bool note_memory_limit(const Inquiry& inquiry, const Program& process, Finding& finding);

}  // namespace iolens
