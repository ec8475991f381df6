// The stacks of BCC's offcputime, profile and stackcount, leaf first:
//     schedule
//     --
//     fdatasync
//     -                ledger (410)
//         3000
#include <absl/strings/numbers.h>

#include "lib/formats/named_stack.h"
#include "lib/formats/pasted_table.h"
#include "lib/formats/recognise.h"
#include "lib/query/layers.h"

namespace iolens {
namespace {

const RE2 kBccTask(R"(\s*-\s+(\S.*?) \((\d+)\))", kBytes);
const RE2 kCountedTask(R"(\s*(\S.{0,18}?) \[(\d+)\])", kBytes);  // stackcount's
const RE2 kBccValue(R"(\s*(\d+))", kBytes);

/// Prose has spaces where only a C++ or Java name would.
bool is_bcc_frame(std::string_view line) {
    const std::string name = plain_frame_name(line);
    return !name.empty() && name != "^C" && !name.ends_with('.') && !name.ends_with(':') &&
           (name.find(' ') == std::string::npos || name.starts_with('[') ||
            name.find("::") != std::string::npos || name.find('(') < name.find(' '));
}

class BccReader {
  public:
    StatusOr<Imported> read(std::string_view text) {
        for (Lines lines(text); lines.next();) {
            const std::string_view line = trim(lines.line());
            if (line.starts_with("Tracing") || line.starts_with("Sampling")) {
                banner_ = line;
                has_table_ = false;
            }
            const bool before_value = RE2::FullMatch(lines.peek(), kBccValue);
            if (before_value && (RE2::FullMatch(line, kBccTask, &block_.comm, &block_.pid) ||
                                 RE2::FullMatch(line, kCountedTask, &block_.comm, &block_.pid)))
                continue;
            // Old versions of stackcount name the task first.
            if (is_ellipsis(line) ||
                (block_.names.empty() &&
                 RE2::FullMatch(line, kCountedTask, &block_.comm, &block_.pid)))
                continue;
            if (RE2::FullMatch(line, kBccValue)) {
                RETURN_IF_ERROR(add_block(line, lines));
                block_ = {};
            } else if (line == "--") {
                block_.of_the_kernel = block_.names.size();
            } else if (is_bcc_frame(line)) {
                if (block_.names.size() == kDeepestStack) return lines.too_deep();
                block_.names.push_back(plain_frame_name(line));
            } else if (!line.empty() || !before_value) {
                // Its value is missing, or words have come between its frames.
                if (block_.names.size() > 1) RETURN_IF_ERROR(lines.skip(result_));
                block_ = {};
            }
            if (lines.is_cut_short() && !block_.names.empty())
                return lines.failure("it is cut short");
        }
        return std::move(result_);
    }

  private:
    struct Block {
        std::vector<std::string> names;
        std::optional<size_t> of_the_kernel;
        std::string comm;
        std::string pid;
    };

    TableHeader header() const {
        const bool sleeps =
            !block_.comm.empty() &&
            std::ranges::any_of(block_.names | std::views::take(4), is_how_it_sleeps);
        if (banner_.find("(us)") != std::string::npos || (banner_.empty() && sleeps))
            return {.name = "offcputime", .unit = "us"};
        return {.name = "samples", .unit = "samples"};
    }

    Status add_block(std::string_view digits, const Lines& lines) {
        if (block_.names.empty() && block_.comm.empty()) return {};
        uint64_t value = 0;
        if (!absl::SimpleAtoi(to_absl(digits), &value) ||
            __builtin_add_overflow(total_, value, &total_))
            return lines.failure("the count is too large");
        Profile& profile = result_.profile;
        if (!std::exchange(has_table_, true))
            add_numbered_table(profile, header()).labels = {"comm"_label, "pid"_label};
        if (profile.tables.size() > kMostEvents) return lines.too_many_events();
        Stack stack;
        append_frames(block_.names,
                      block_.of_the_kernel.value_or(count_kernel_frames(block_.names)),
                      profile.dictionary, stack);
        RE2::FullMatch(std::string(block_.comm), "b'(.*)'", &block_.comm);
        const LabelSetId labels =
            profile.dictionary.intern_row({{"comm"_label, block_.comm}, {"pid"_label, block_.pid}});
        Table& table = profile.tables.back();
        table.samples[{profile.dictionary.stacks.intern(stack), labels}].merge(
            {.count = table.unit == "us" ? 1 : value, .sum = value});
        return {};
    }

    Imported result_;
    std::string banner_;
    bool has_table_ = false;
    Block block_;
    uint64_t total_ = 0;
};

}  // namespace

bool is_bcc_stack_end(const Lines& lines) {
    static const RE2 function(R"( +(b')?[A-Za-z_\[][\w.:`\]]+(\+0x[\da-f]+)?'?)", kBytes);
    const std::string_view line = lines.line(), next = lines.peek();
    if (!RE2::FullMatch(next, kBccValue)) return false;
    return RE2::FullMatch(line, kBccTask) ||
           (line.starts_with(' ') && RE2::FullMatch(line, kCountedTask)) ||
           (RE2::FullMatch(line, function) &&
            next.find_first_not_of(' ') > line.find_first_not_of(' '));
}

StatusOr<Imported> read_bcc(std::string_view text) {
    static const RE2 waker(R"((?m)^\s*(waker|target): )", kBytes);
    if (RE2::PartialMatch(text, waker))
        return error(Code::kDataLoss,
                     "it seems to be BCC's offwaketime or wakeuptime: run that with -f");
    return BccReader().read(text);
}

}  // namespace iolens
