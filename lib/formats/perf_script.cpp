// fio 4152 [001] 75695.008865:     250000 cpu-clock:u:
//         ffffffff8103d0ca vfs_read+0x1a ([kernel.kallsyms])
#include <absl/strings/numbers.h>

#include "lib/formats/pasted_table.h"
#include "lib/formats/perf_sample.h"
#include "lib/formats/recognise.h"

namespace iolens {
namespace {

/// How much a file's samples say of themselves. No line that says less is then taken for one.
enum class Form { kSure, kTimeOrEvent, kBare };

Form form_of(std::string_view text) {
    constexpr int kLinesOfForm = 5000;
    Form form = Form::kBare;
    Lines lines(text);
    for (int seen = 0; seen < kLinesOfForm && lines.next();) {
        if (lines.line().starts_with('#')) continue;
        ++seen;
        if (lines.line().starts_with('\t')) continue;
        const std::optional<SampleLine> sample = parse_sample(lines.line());
        if (sample && sample->is_sure()) return Form::kSure;
        if (sample) form = Form::kTimeOrEvent;
    }
    return form;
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
    explicit ScriptReader(std::string_view text) : lines_(text), form_(form_of(text)) {}

    StatusOr<Imported> read() {
        while (lines_.next()) {
            if (lines_.line().empty() || lines_.line().starts_with('#') ||
                trim(lines_.line()).starts_with("# "))
                continue;
            RETURN_IF_ERROR(read_line());
            if (stack_.size() > kDeepestStack) return lines_.too_deep();
            if (lines_.peek().empty()) RETURN_IF_ERROR(finish_sample());
        }
        for (Table& table : result_.profile.tables)
            table.covered = absl::Seconds(std::max(last_time_ - first_time_, 0.0));
        return std::move(result_);
    }

  private:
    std::optional<SampleLine> sample_in(std::string_view line) const {
        if (form_ == Form::kBare) return parse_bare_sample(line, lines_.peek());
        if (is_chain_line(line)) return std::nullopt;
        const std::optional<SampleLine> sample = parse_sample(line);
        // An event's text may follow a task without a time.
        const bool enough = sample && (form_ != Form::kSure || sample->is_sure() ||
                                       (!sample->pid.empty() && !sample->trace.empty()));
        return enough ? sample : std::nullopt;
    }

    Status read_line() {
        static const RE2 event(R"((\d+ +)?[a-z]\S*:( .*)?)", kBytes);
        // The --show flags add these, which are no samples.
        if (lines_.line().find("PERF_RECORD_") != std::string_view::npos) return finish_sample();
        const bool in_chain =
            form_ != Form::kBare || lines_.line().starts_with('\t') || is_chain_line(lines_.line());
        if (in_chain && form_ == Form::kBare && !sample_) sample_.emplace();
        if (in_chain && sample_ && add_known_frames()) return {};
        if (form_ == Form::kBare && !in_chain && sample_ && is_detail_line(lines_.line()) &&
            lines_.line().starts_with(' ') && !stack_.empty())
            return {};
        if (std::optional<SampleLine> next = sample_in(lines_.line())) {
            if (form_ == Form::kSure && next->event.empty() &&
                RE2::FullMatch(lines_.peek(), event) && !sample_in(lines_.peek())) {
                lines_.join();
                next = sample_in(lines_.line());
            }
            RETURN_IF_ERROR(finish_sample());
            sample_ = next;
            return {};
        }
        if (sample_ && (is_detail_line(lines_.line()) && !is_chain_line(lines_.line()))) return {};
        return in_chain && sample_ && add_new_frames() ? Status() : lines_.skip(result_);
    }

    bool add_known_frames() {
        const auto known = frames_.find(trim(lines_.line()));
        if (known == frames_.end()) return false;
        stack_.insert(stack_.end(), known->second.begin(), known->second.end());
        return true;
    }

    bool add_new_frames() {
        static const RE2 address(R"(\s*[\da-f]{3,}(?: .*)?)", kBytes);
        lines_.unwrap(
            [this](std::string_view line) {
                return RE2::FullMatch(line, address) || is_detail_line(line) ||
                       sample_in(line).has_value();
            },
            [](std::string_view line) { return parse_frame(trim(line), true).has_value(); });
        const std::string_view line = trim(lines_.line());
        const std::optional<FrameLine> parsed = parse_frame(line, has_modules_);
        if (!parsed || (line.find(' ') == std::string_view::npos && !is_chain_line(lines_.line())))
            return false;
        frames_.emplace(line, make_frames(*parsed));
        return add_known_frames();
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

    Status finish_sample() {
        if (!sample_) return {};
        SampleLine sample = *sample_;
        sample_.reset();
        if (const auto own = stack_.empty() && !sample.frame.empty()
                                 ? parse_frame(sample.frame, has_modules_)
                                 : std::nullopt)
            stack_ = make_frames(*own);
        uint64_t period = 1;
        if ((!sample.period.empty() && !absl::SimpleAtoi(to_absl(sample.period), &period)) ||
            __builtin_add_overflow(total_, period, &total_))
            return lines_.failure("a period is too large");
        std::string seconds(sample.time);
        std::ranges::replace(seconds, ',', '.');
        if (double time = 0; absl::SimpleAtod(seconds, &time)) {
            first_time_ = std::min(first_time_, time);
            last_time_ = std::max(last_time_, time);
        }

        std::string modifiers;
        if (const size_t colon = sample.event.rfind(':');
            colon != std::string::npos &&
            sample.event.find_first_not_of("ukhIGHpPSDWeb", colon + 1) == std::string::npos) {
            modifiers = sample.event.substr(colon + 1);
            sample.event = sample.event.substr(0, colon);
        }
        // With a stack too, the text would give nearly every sample a row of its own.
        const Labels labels{{"comm"_label, std::string(sample.comm)},
                            {"pid"_label, std::string(sample.pid)},
                            {"tid"_label, std::string(sample.tid)},
                            {"cpu", std::string(sample.cpu)},
                            {"modifiers", modifiers},
                            {"trace", std::string(stack_.empty() ? sample.trace : "")}};
        Dictionary& dictionary = result_.profile.dictionary;
        table_of(sample)
            .samples[{dictionary.stacks.intern(std::exchange(stack_, {})),
                      dictionary.intern(labels)}]
            .merge({.count = 1, .sum = period, .samples = 1});
        return result_.profile.tables.size() > kMostEvents ? lines_.too_many_events() : Status();
    }

    Table& table_of(const SampleLine& sample) {
        std::vector<Table>& tables = result_.profile.tables;
        const std::string name(sample.event.empty() ? "samples" : sample.event);
        if (const auto table = std::ranges::find(tables, name, &Table::name); table != tables.end())
            return *table;
        const char* unit = sample.period.empty()      ? "samples"
                           : name.ends_with("-clock") ? "ns"
                           : name == "cycles"         ? "cycles"
                                                      : "events";
        return add_numbered_table(
            result_.profile,
            {.name = name,
             .unit = unit,
             .labels = {"comm"_label, "pid"_label, "tid"_label, "cpu", "modifiers", "trace"}});
    }

    Lines lines_;
    const Form form_;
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

bool is_perf_script_sample(const Lines& lines) {
    const std::optional<SampleLine> sample = parse_sample(lines.line());
    return sample && sample->is_sure() && !lines.line().starts_with('#');
}

bool fits_perf_script(const Lines& lines) {
    static const RE2 precise(R"(\d+[.,]\d{6,})", kBytes);
    static const RE2 frame(R"(\s+[\da-f]+ .* \(.*\))", kBytes);
    const std::string_view line = lines.line();
    if (is_chain_line(line) || RE2::FullMatch(line, frame) || is_detail_line(line)) return true;
    if (const std::optional<SampleLine> sample = parse_sample(line))
        return RE2::FullMatch(sample->time, precise) ||
               (sample->time.empty() && (!sample->trace.empty() || sample->frame.empty() ||
                                         parse_frame(sample->frame, false)));
    return parse_bare_sample(line, lines.peek()).has_value();
}

StatusOr<Imported> read_perf_script(std::string_view text) {
    return ScriptReader(text).read();
}

}  // namespace iolens
