// fio 4152 [001] 75695.008865:     250000 cpu-clock:u:
//         ffffffff8103d0ca vfs_read+0x1a ([kernel.kallsyms])
#include <re2/re2.h>

#include <absl/strings/numbers.h>

#include "lib/formats/lines.h"

namespace iolens {
namespace {

struct SampleLine {
    std::string comm, pid, tid, cpu, time, period, event, rest;
};

/// A name can hold spaces and numbers, so the form with a time, which is the surer, goes first.
bool parse_sample(std::string_view line, SampleLine& out) {
    static const RE2 timed(
        R"(\s*(\S.*?)\s+(-?\d+)(?:/(-?\d+))?\s+(?:\[(-?\d+)\]\s+)?(?:[A-Za-z]{1,4}\s+)?(\d+[.,]\d+):(?:\s+(\d+))?(?:\s+([^\s\d]\S*):)?(?:\s+(.*))?)",
        kBytes);
    static const RE2 untimed(
        R"(\s*(\S.*?)\s+(-?\d+)(?:/(-?\d+))?\s+(?:\[(-?\d+)\]\s+)?()(?:(\d+)\s+)?([a-zA-Z][\w./=,:-]*):(?:\s+([\da-f]+ .*\)))?)",
        kBytes);
    return std::ranges::any_of(std::array{&timed, &untimed}, [&](const RE2* form) {
        return RE2::FullMatch(re2::StringPiece(line.data(), line.size()), *form, &out.comm,
                              &out.pid, &out.tid, &out.cpu, &out.time, &out.period, &out.event,
                              &out.rest);
    });
}

struct FrameLine {
    uint64_t address = 0;
    std::optional<uint64_t> start;  // of the function
    std::string_view symbol;
    std::string_view module;
};

/// Some -F leave out the module.
std::optional<FrameLine> parse_frame(std::string_view line, bool needs_module) {
    FrameLine frame;
    const size_t space = std::min(line.find(' '), line.size());
    if (!absl::SimpleHexAtoi(to_absl(line.substr(0, space)), &frame.address)) return std::nullopt;
    size_t open = line.size() - 1;
    for (int depth = line.ends_with(')'); depth > 0 && open > space;
         depth += (line[open] == ')') - (line[open] == '('))
        --open;
    if (line.ends_with(')') && open > space && line[open - 1] == ' ')
        frame.module = line.substr(open + 1, line.size() - open - 2);
    else if (needs_module || space == line.size())
        return std::nullopt;
    else
        open = line.size();
    frame.symbol = trim(line.substr(space, open - space));
    const size_t plus = frame.symbol.rfind("+0x");
    if (uint64_t offset = 0; plus != std::string_view::npos &&
                             absl::SimpleHexAtoi(to_absl(frame.symbol.substr(plus + 1)), &offset)) {
        frame.symbol = frame.symbol.substr(0, plus);
        frame.start = frame.address - offset;
    }
    return frame;
}

/// A kernel module is "[NAME]", as in perf report.
std::string module_name(std::string_view path) {
    const std::string_view file = path.substr(path.rfind('/') + 1);
    for (const char* ending : {".ko", ".ko.xz", ".ko.gz", ".ko.zst"})
        if (file.ends_with(ending)) return fmt::format("[{}]", file.substr(0, file.rfind(".ko")));
    return std::string(path == "[unknown]" ? "" : path);
}

class ScriptReader {
  public:
    StatusOr<Imported> read(std::string_view text) {
        for (Lines lines(text); lines.next();) {
            const std::string_view line = trim(lines.line());
            if (line.empty() || lines.line().starts_with('#')) continue;
            SampleLine next;
            const bool known_frame = frames_.contains(line);
            if (!known_frame && !lines.line().starts_with('\t') && parse_sample(line, next)) {
                RETURN_IF_ERROR(finish_sample(lines));
                sample_ = std::move(next);
            } else if (!sample_ || !add_frames(line)) {
                RETURN_IF_ERROR(lines.skip(result_));
            }
            if (stack_.size() > kDeepestStack) return lines.too_deep();
            if (Lines ahead = lines; !ahead.next() || ahead.line().empty())
                RETURN_IF_ERROR(finish_sample(lines));
        }
        for (Table& table : result_.profile.tables)
            table.covered = absl::Seconds(std::max(last_time_ - first_time_, 0.0));
        return std::move(result_);
    }

  private:
    bool add_frames(std::string_view line) {
        auto known = frames_.find(line);
        if (known == frames_.end()) {
            const std::optional<FrameLine> parsed = parse_frame(line, has_modules_);
            if (!parsed) return false;
            known = frames_.emplace(line, make_frames(*parsed)).first;
        }
        stack_.insert(stack_.end(), known->second.begin(), known->second.end());
        return true;
    }

    Stack make_frames(const FrameLine& line) {
        Dictionary& dictionary = result_.profile.dictionary;
        const std::string module = module_name(line.module);
        has_modules_ |= !line.module.empty();
        Frame frame{.module = dictionary.intern(module)};
        frame.kernel = line.address >> 60 == 0xf || module.starts_with("[kernel") ||
                       (module != line.module && !module.empty()) ||
                       line.module.substr(line.module.rfind('/') + 1).starts_with("vmlinux");
        if (line.symbol == "[unknown]" || line.symbol.empty()) {
            frame.offset = line.address;
            if (line.address == 0) frame.symbol = dictionary.intern(kNullAddress);
            return {dictionary.frames.intern(frame)};
        }
        // A JIT's map lists inlined methods as one name, outermost first.
        const bool jit = module.ends_with(".map");
        Stack frames;
        for (std::string_view rest = line.symbol;
             !rest.empty() && frames.size() <= kDeepestStack;) {
            const size_t arrow = jit ? rest.rfind("->") : std::string_view::npos;
            frame.symbol =
                dictionary.intern(arrow == std::string_view::npos ? rest : rest.substr(arrow + 2));
            rest = rest.substr(0, arrow == std::string_view::npos ? 0 : arrow);
            if (line.start && !jit && line.module != "inlined") {
                // Its place in a page is the same wherever the module was loaded.
                auto& places = namesakes_[{frame.module, frame.symbol}];
                frame.namesake =
                    places.try_emplace(*line.start & 0xfff, places.size()).first->second;
            }
            frames.push_back(dictionary.frames.intern(frame));
        }
        return frames;
    }

    Status finish_sample(const Lines& lines) {
        if (!sample_) return {};
        SampleLine sample = *sample_;
        sample_.reset();
        if (const auto own =
                stack_.empty() ? parse_frame(sample.rest, has_modules_ || sample.rest.find(' ') < 5)
                               : std::nullopt)
            stack_ = make_frames(*own);
        uint64_t period = 1;
        if ((!sample.period.empty() && !absl::SimpleAtoi(sample.period, &period)) ||
            __builtin_add_overflow(total_, period, &total_))
            return lines.failure("a period is too large");
        std::ranges::replace(sample.time, ',', '.');
        if (double time = 0; absl::SimpleAtod(sample.time, &time)) {
            first_time_ = std::min(first_time_, time);
            last_time_ = std::max(last_time_, time);
        }

        std::string modifiers;
        if (const size_t colon = sample.event.rfind(':');
            colon != std::string::npos &&
            sample.event.find_first_not_of("ukhIGHpPSDWeb", colon + 1) == std::string::npos) {
            modifiers = sample.event.substr(colon + 1);
            sample.event.resize(colon);
        }
        const Labels labels{{"comm"_label, sample.comm},
                            {"pid"_label, sample.pid},
                            {"tid", sample.tid},
                            {"cpu", sample.cpu},
                            {"modifiers", modifiers}};
        Dictionary& dictionary = result_.profile.dictionary;
        table_of(sample)
            .samples[{dictionary.stacks.intern(std::exchange(stack_, {})),
                      dictionary.intern(labels)}]
            .merge({.count = 1, .sum = period, .samples = 1});
        return result_.profile.tables.size() > kMostEvents
                   ? lines.failure(
                         fmt::format("there are more than the limit of {} events", kMostEvents))
                   : Status();
    }

    Table& table_of(const SampleLine& sample) {
        std::vector<Table>& tables = result_.profile.tables;
        const std::string name = sample.event.empty() ? "samples" : sample.event;
        if (const auto table = std::ranges::find(tables, name, &Table::name); table != tables.end())
            return *table;
        const char* unit = sample.period.empty()      ? "samples"
                           : name.ends_with("-clock") ? "ns"
                           : name == "cycles"         ? "cycles"
                                                      : "events";
        return add_numbered_table(
            result_.profile, {.name = name,
                              .unit = unit,
                              .labels = {"comm"_label, "pid"_label, "tid", "cpu", "modifiers"}});
    }

    Imported result_;
    std::optional<SampleLine> sample_;
    Stack stack_;
    absl::flat_hash_map<std::string_view, Stack> frames_;  // by line
    absl::flat_hash_map<std::pair<StringId, StringId>, std::map<uint64_t, uint32_t>> namesakes_;
    bool has_modules_ = false;
    uint64_t total_ = 0;
    double first_time_ = HUGE_VAL;
    double last_time_ = 0;
};

}  // namespace

bool is_perf_script_sample(std::string_view line) {
    SampleLine sample;
    return parse_sample(line, sample);
}

StatusOr<Imported> read_perf_script(std::string_view text) {
    return ScriptReader().read(text);
}

}  // namespace iolens
