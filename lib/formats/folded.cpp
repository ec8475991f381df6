// One stack on a line, root first, and its count: main;commit;vfs_fsync_[k] 12
#include <charconv>

#include <absl/strings/numbers.h>

#include "lib/base/text.h"
#include "lib/formats/pasted_table.h"
#include "lib/formats/recognise.h"

namespace iolens {
namespace {

constexpr std::string_view kKernelSuffix = "_[k]";
constexpr uint32_t kFractionScale = 1'000'000;

/// Takes the count off a line's end. Empty if there is none.
std::string_view take_count(std::string_view& line) {
    const size_t space = line.find_last_of(" \t");
    const std::string_view count = line.substr(space + 1);
    const size_t point = count.find('.');
    if (space == std::string_view::npos ||
        count.find_first_not_of("0123456789.") != std::string_view::npos || count == "." ||
        point != count.rfind('.') || trim(line.substr(0, space)).empty())
        return "";
    line = trim(line.substr(0, space));
    return count;
}

bool is_comment(std::string_view line) {
    return line.empty() || line.starts_with("# ") || line.starts_with("//") || line == "#";
}

bool has_stack(std::string_view line) {
    return line.find(';') != std::string_view::npos;
}

struct Shape {
    bool two_counts = true;  // before and after, as difffolded.pl writes
    uint32_t scale = 1;
    size_t lines = 0;
};

Shape shape_of(std::string_view text) {
    Shape shape;
    bool fractions[2] = {};
    for (Lines lines(text); lines.next();) {
        lines.unwrap(has_stack, is_folded_line);
        std::string_view line = lines.line();
        const std::string_view last = is_comment(line) ? "" : take_count(line);
        if (last.empty()) continue;
        ++shape.lines;
        const std::string_view other = shape.two_counts ? take_count(line) : "";
        shape.two_counts = !other.empty();
        fractions[0] |= last.find('.') != std::string_view::npos;
        fractions[1] |= other.find('.') != std::string_view::npos;
    }
    shape.two_counts &= shape.lines > 0;
    if (fractions[0] || (shape.two_counts && fractions[1])) shape.scale = kFractionScale;
    return shape;
}

std::optional<uint64_t> parse_count(std::string_view text, uint32_t scale) {
    uint64_t whole = 0;
    if (scale == 1)
        return absl::SimpleAtoi(to_absl(text), &whole) ? std::optional(whole) : std::nullopt;
    double number = 0;
    if (!absl::SimpleAtod(to_absl(text), &number) || number * scale > 0x1p62) return std::nullopt;
    return std::llround(number * scale);
}

}  // namespace

bool is_folded_line(std::string_view line) {
    return !take_count(line).empty();
}

StatusOr<Imported> read_folded(std::string_view text) {
    const Shape shape = shape_of(text);
    Imported result;
    Profile& profile = result.profile;
    Dictionary& dictionary = profile.dictionary;
    for (int i = 0; i <= shape.two_counts; ++i)
        add_numbered_table(profile, {.name = "samples", .unit = "samples", .scale = shape.scale})
            .samples.reserve(shape.lines);

    absl::flat_hash_map<std::string_view, FrameId> frames[2];
    const auto frame_of = [&](std::string_view name, bool kernel) {
        const auto [known, fresh] = frames[kernel].try_emplace(name);
        if (!fresh) return known->second;
        if (name.ends_with(kKernelSuffix)) {
            name.remove_suffix(kKernelSuffix.size());
            kernel = true;
        }
        return known->second =
                   dictionary.frames.intern({.symbol = dictionary.intern(name), .kernel = kernel});
    };
    uint64_t total = 0;
    Stack stack;
    for (Lines lines(text); lines.next();) {
        lines.unwrap(has_stack, is_folded_line);
        std::string_view line = trim(lines.line());
        if (is_comment(line)) continue;
        std::string_view counts[2];
        counts[shape.two_counts] = take_count(line);
        if (counts[shape.two_counts].empty()) {
            RETURN_IF_ERROR(lines.skip(result));
            continue;
        }
        if (shape.two_counts) counts[0] = take_count(line);

        stack.clear();
        bool kernel = false;
        for (size_t start = 0, end = 0; start <= line.size(); start = end + 1) {
            if (stack.size() == kDeepestStack) return lines.too_deep();
            end = std::min(line.find(';', start), line.size());
            const std::string_view name = line.substr(start, end - start);
            if (name == "-" && start > 0)
                kernel = !kernel;  // BCC's -d puts it between user and kernel frames
            else
                stack.push_back(frame_of(name, kernel));
        }
        const RowKey key{dictionary.stacks.intern(Stack(stack.rbegin(), stack.rend()))};
        for (size_t i = 0; i < profile.tables.size(); ++i) {
            const std::optional<uint64_t> count = parse_count(counts[i], shape.scale);
            if (!count || __builtin_add_overflow(total, *count, &total))
                return lines.failure("the count is too large");
            if (*count)
                profile.tables[i].samples[key].merge(
                    {.count = *count / shape.scale, .sum = *count});
        }
    }
    return result;
}

std::string write_folded(const Samples& samples) {
    const Dictionary& dictionary = samples.dictionary;
    const auto as_name = [](std::string_view text) {
        std::string name = printable(text);
        std::ranges::replace(name, ';', ':');
        return name;
    };
    std::map<std::string, uint64_t> sums;
    for (const Samples::Row& row : samples.rows) {
        std::vector<std::string> names;
        if (samples.table.labels.contains("comm"_label))
            names.push_back(as_name(dictionary.label(row.key.labels, "comm"_label)));
        for (const FrameId id : samples.stack(row) | std::views::reverse) {
            const Frame& frame = dictionary.frames[id];
            names.push_back(
                as_name(symbol_name(dictionary, frame)).append(frame.kernel ? kKernelSuffix : ""));
        }
        std::erase(names, "");
        sums[names.empty() ? "[unknown]" : fmt::to_string(fmt::join(names, ";"))] +=
            row.measure->sum;
    }
    std::string text;
    for (const auto& [stack, sum] : sums)
        text +=
            samples.table.scale == 1
                ? fmt::format("{} {}\n", stack, sum)
                : fmt::format("{} {:f}\n", stack, static_cast<double>(sum) / samples.table.scale);
    return text;
}

}  // namespace iolens
