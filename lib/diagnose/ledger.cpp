#include "lib/diagnose/ledger.h"

#include "lib/profile/fold.h"

namespace iolens {
namespace {

// From a drain's look at the threads to the end of its span.
constexpr Duration kDrainTime = absl::Milliseconds(250);

template <typename Key>
std::vector<std::pair<Key, double>> ranked(const Spells& spells, const auto& key_of) {
    std::vector<std::pair<Key, double>> times;
    absl::flat_hash_map<Key, size_t> places;
    for (const Spell* spell : spells) {
        const auto [place, fresh] = places.try_emplace(key_of(*spell), times.size());
        if (fresh) times.emplace_back(place->first, 0);
        times[place->second].second += spell->time();
    }
    std::ranges::sort(times, [](const auto& a, const auto& b) {
        return std::tie(b.second, a.first) < std::tie(a.second, b.first);
    });
    return times;
}

/// Folded processes have only their name.
std::string process_key(const Dictionary& dictionary, LabelSetId labels) {
    const std::string& pid = dictionary.label(labels, "pid"_label);
    return pid == kOther ? pid + dictionary.label(labels, "comm"_label) : pid;
}

}  // namespace

std::string unit_of(const Dictionary& dictionary, LabelSetId labels) {
    const std::string& pod = dictionary.label(labels, "pod"_label);
    const std::string& space = dictionary.label(labels, "namespace"_label);
    return pod.empty() || space.empty() ? dictionary.label(labels, "unit"_label)
                                        : fmt::format("pod {}/{}", space, pod);
}

std::string Program::who() const {
    return fmt::format("{} ({}{})", name(), pid, unit.empty() ? "" : ", " + unit);
}

double Spells::time() const {
    double time = 0;
    for (const Spell* spell : *this) time += spell->time();
    return time;
}

double Spells::count() const {
    double count = 0;
    for (const Spell* spell : *this)
        count += spell->scale * static_cast<double>(spell->measure->count);
    return count;
}

double Spells::mean() const {
    double time = 0;
    for (const Spell* spell : *this)
        if (spell->measure->count)
            time += spell->scale * static_cast<double>(spell->measure->counted_sum());
    return time / std::max(count(), 1.0);
}

double Spells::longest() const {
    uint64_t longest = 0;
    for (const Spell* spell : *this) longest = std::max(longest, spell->measure->max);
    return static_cast<double>(longest);
}

Spells Spells::where(const std::function<bool(const Spell&)>& test) const {
    Spells some;
    for (const Spell* spell : *this)
        if (test(*spell)) some.push_back(spell);
    return some;
}

std::vector<std::pair<std::string, Spells>> Spells::by(
    const std::function<std::string(const Spell&)>& name) const {
    std::map<std::string, Spells> groups;
    for (const Spell* spell : *this)
        if (std::string group = name(*spell); !group.empty())
            groups[std::move(group)].push_back(spell);
    std::vector<std::pair<double, std::string_view>> order;
    order.reserve(groups.size());
    for (const auto& [group, spells] : groups) order.emplace_back(-spells.time(), group);
    std::ranges::sort(order);
    std::vector<std::pair<std::string, Spells>> sorted;
    sorted.reserve(order.size());
    for (const auto& [time, group] : order)
        sorted.emplace_back(group, std::move(groups.at(std::string(group))));
    return sorted;
}

std::string Spells::most(Field field) const {
    for (const auto& [value, time] :
         ranked<std::string_view>(*this, [&](const Spell& spell) { return spell.*field; }))
        if (!value.empty()) return std::string(value);
    return "";
}

std::vector<std::pair<const Program*, double>> Spells::processes() const {
    return ranked<const Program*>(*this, [](const Spell& spell) { return spell.process; });
}

StackId Spells::main_stack() const {
    return empty() ? StackId{}
                   : ranked<StackId>(*this, [](const Spell& spell) { return spell.stack; })
                         .front()
                         .first;
}

Ledger::Ledger(const Profile& profile, const std::string& host, const std::vector<Condition>& where)
    : profile(profile) {
    const Table* wall = profile.find("wall"_table);
    if (!wall || wall->covered <= Duration()) return;
    seconds_ = absl::ToDoubleSeconds(profile.coverage.per_host(wall->covered));
    add_processes(*wall, host);
    add_hangs(host);

    // A sleep's device is only that of the interrupt that ended it.
    std::vector<Condition> conditions = conditions_on(*wall, where);
    std::erase_if(conditions, [](const Condition& one) { return one.label == "device"_label; });
    RowFilter filter(profile.dictionary, conditions);
    absl::flat_hash_map<std::pair<const Program*, std::string_view>, double> lifetimes;
    spells_.reserve(wall->samples.size());
    for (const auto& [key, measure] : wall->samples) {
        const auto label = [&](LabelName name) -> std::string_view {
            return profile.dictionary.label(key.labels, name);
        };
        if (label("host"_label) != host) continue;
        const Spell& spell = spells_.emplace_back(Spell{
            process(process_key(profile.dictionary, key.labels)), label("tid"_label),
            label("comm"_label), label("state"_label), label("wait"_label), label("syscall"_label),
            label("file"_label), label("mount"_label), label("fs"_label), label("device"_label),
            label("waker"_label), label("waker_tid"_label), label("holder_tid"_label), key.stack,
            &measure, 0, filter(key)});
        lifetimes[{spell.process, spell.tid}] += spell.time();
    }
    share_out_unsampled();
    for (Spell& spell : spells_) {
        // Folded threads count as one, which errs towards a finding.
        spell.lifetime = std::min(lifetimes[{spell.process, spell.tid}], 1e9 * seconds_);
        for (Spells* list : {&all_, &by_thread_[spell.tid], &by_process_[spell.process->pid],
                             &by_role_[spell.process->role]})
            list->push_back(&spell);
    }
}

/// Under a tight budget, some drains have no sample of a thread. The others tell what it waits for.
void Ledger::share_out_unsampled() {
    struct Times {
        double sampled = 0, unsampled = 0;

        bool can_tell() const { return sampled >= unsampled / 4; }
    };
    absl::flat_hash_map<std::string_view, Times> roles;
    for (const Spell& spell : spells_)
        if (spell.state == "blocked")
            roles[spell.process->role].*
                (spell.wait == "unsampled" ? &Times::unsampled : &Times::sampled) += spell.time();
    std::erase_if(spells_, [&](const Spell& spell) {
        return spell.state == "blocked" && spell.wait == "unsampled" &&
               roles[spell.process->role].can_tell();
    });
    for (Spell& spell : spells_)
        if (const Times& times = roles[spell.process->role];
            spell.state == "blocked" && times.can_tell() && times.sampled > 0)
            spell.scale = 1 + times.unsampled / times.sampled;
}

void Ledger::add_processes(const Table& wall, const std::string& host) {
    // A process has its parent's name and title until it sets its own.
    std::map<const Program*, std::pair<std::pair<bool, uint64_t>, uint64_t>> heaviest;
    for (const auto& [key, measure] : wall.samples) {
        const auto label = [&](LabelName name) -> auto& {
            return profile.dictionary.label(key.labels, name);
        };
        if (label("host"_label) != host) continue;
        Program& process = processes_[process_key(profile.dictionary, key.labels)];
        auto& [named, titled] = heaviest[&process];
        if (const std::pair weight(label("tid"_label) == label("pid"_label), measure.sum + 1);
            weight > named) {
            named = weight;
            process = {label("pid"_label),
                       label("comm"_label),
                       process.title,
                       label("cgroup"_label),
                       unit_of(profile.dictionary, key.labels),
                       label("kind"_label) == "kernel"};
        }
        if (!label("title"_label).empty() && label("title"_label) != kOther &&
            measure.sum >= titled) {
            titled = measure.sum;
            process.title = label("title"_label);
        }
    }
    for (auto& [key, process] : processes_) process.role = process.cgroup + '\n' + process.name();
}

void Ledger::add_hangs(const std::string& host) {
    const Table* stuck = profile.find("wall.stuck"_table);
    if (!stuck) return;
    for (const auto& [key, measure] : stuck->samples) {
        const auto label = [&](LabelName name) -> auto& {
            return profile.dictionary.label(key.labels, name);
        };
        Hang hang{.age = absl::Nanoseconds(measure.max)};
        if (label("host"_label) != host ||
            !absl::ParseTime(absl::RFC3339_full, label("since"_label), &hang.since, nullptr))
            continue;
        hang.goes_on = hang.since + hang.age >= profile.coverage.extent().end - kDrainTime;
        Hang& oldest = hangs_[{label("tid"_label), label("wait"_label)}];
        if (hang.age > oldest.age) oldest = hang;
    }
}

const Spells& Ledger::find(const Index& index, std::string_view key) {
    static const Spells none;
    const auto found = index.find(key);
    return found == index.end() ? none : found->second;
}

const Program* Ledger::process(std::string_view pid) const {
    const auto found = processes_.find(pid);
    return found == processes_.end() ? nullptr : &found->second;
}

std::optional<Hang> Ledger::hang_in(const Spells& spells) const {
    std::optional<Hang> oldest;
    for (const Spell* spell : spells)
        if (const auto hang = hangs_.find({spell->tid, spell->wait});
            hang != hangs_.end() && (!oldest || hang->second.age > oldest->age))
            oldest = hang->second;
    return oldest;
}

double Ledger::presence(std::string_view role) const {
    absl::flat_hash_map<const Program*, double> lives;
    for (const Spell* spell : of_role(role))
        lives[spell->process] = std::max(lives[spell->process], spell->lifetime);
    double time = 0;
    for (const auto& [process, life] : lives) time += life;
    return std::min(time, 1e9 * seconds_);
}

}  // namespace iolens
