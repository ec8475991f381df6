// perf lock contention and perf lock report:
//  contended   total wait     max wait     avg wait         type   caller
//         30      1.50 s     200.00 ms     50.00 ms      rwsem:W   store_append+0x40
#include <absl/strings/numbers.h>

#include "lib/formats/pasted_table.h"
#include "lib/formats/recognise.h"

namespace iolens {
namespace {

const RE2 kLockTitle(
    R"((?:total|max|min|avg) wait(?: ?\(ns\))?|contended|acquired|type|caller|pid|comm|owner|)"
    "address|symbol|cgroup|Name",
    kBytes);

std::vector<std::string> lock_titles(std::string_view line) {
    if (line.find(" wait") == std::string_view::npos) return {};
    std::vector<std::string> titles = split_titles(line, kLockTitle);
    const auto known = std::ranges::count_if(
        titles, [](const std::string& title) { return RE2::FullMatch(title, kLockTitle); });
    return known >= 2 && known + 1 >= std::ssize(titles) ? titles : std::vector<std::string>();
}

bool is_wait_title(const std::string& title) {
    return title.find(" wait") != std::string::npos;
}

RowPattern::Cell lock_cell(const std::string& title) {
    using enum RowPattern::Cell::Kind;
    if (is_wait_title(title)) return {kFixed, R"(\d+(?:[.,]\d+)?(?: +(?:[num]?s|[mh])\b)?)"};
    if (title == "contended" || title == "acquired" || title == "pid") return {kFixed, R"(-?\d+)"};
    if (title == "type" || title == "address") return {kFixed, R"(\S+)"};
    return {};
}

std::optional<uint64_t> parse_wait(std::string text) {
    constexpr Duration kLongest = absl::Hours(100'000);
    std::erase(text, ' ');
    std::ranges::replace(text, ',', '.');
    Duration time;
    if (!absl::ParseDuration(std::isdigit(text.back()) ? text + "ns" : text, &time) ||
        time > kLongest)
        return std::nullopt;
    return absl::ToInt64Nanoseconds(time);
}

class LockReader {
  public:
    StatusOr<Imported> read(std::string_view text) {
        static const RE2 start(R"(\s*\d+\s+\d.*)", kBytes);
        const auto starts_row = [](std::string_view line) { return RE2::FullMatch(line, start); };
        for (Lines lines(text); lines.next();) {
            if (!lock_titles(lines.line()).empty()) {
                while (lines.line().size() < 1000 && RE2::FullMatch(trim(lines.peek()), kLockTitle))
                    lines.join();
                RETURN_IF_ERROR(start_table(lines));
            } else if (pattern_) {
                lines.unwrap(starts_row, [this](std::string_view line) {
                    return pattern_->split(line).has_value();
                });
                if (!read_row(lines.line()) && starts_row(lines.line()))
                    RETURN_IF_ERROR(lines.skip(result_));
            }
        }
        if (result_.profile.row_count() == 0)
            return error(Code::kDataLoss, "it has perf lock's titles, but no rows that fit them");
        return std::move(result_);
    }

  private:
    Status start_table(const Lines& lines) {
        if (result_.profile.tables.size() == kMostEvents) return lines.too_many_events();
        titles_ = lock_titles(lines.line());
        const bool has_total = std::ranges::any_of(
            titles_, [](const std::string& title) { return title.starts_with("total"); });
        if (!has_total) return lines.failure("this is perf lock without its column 'total wait'");
        std::vector<RowPattern::Cell> cells;
        std::ranges::transform(titles_, std::back_inserter(cells), lock_cell);
        pattern_.emplace(cells);
        // A lock without a name has only its address.
        if (titles_.back() == "symbol") cells.pop_back();
        shorter_.emplace(cells);
        add_numbered_table(result_.profile, {.name = "lock"_table, .unit = "ns"});
        return {};
    }

    bool read_row(std::string_view line) {
        auto cells = pattern_ ? pattern_->split(line) : std::nullopt;
        if (!cells && shorter_) cells = shorter_->split(line);
        if (!cells) return false;
        Dictionary& dictionary = result_.profile.dictionary;
        Table& table = result_.profile.tables.back();
        Measure waits;
        Stack stack;
        std::map<std::string, std::string> values;
        for (size_t i = 0; i < cells->size(); ++i) {
            const std::string& title = titles_[i];
            std::string& cell = (*cells)[i];
            if (is_wait_title(title)) {
                const std::optional<uint64_t> time = parse_wait(cell);
                if (!time) return false;
                if (title.starts_with("total")) waits.sum = *time;
                if (title.starts_with("max")) waits.max = *time;
            } else if (title == "contended") {
                if (cell.size() > 12 || !absl::SimpleAtoi(cell, &waits.count)) return false;
            } else if (title == "caller") {
                cell.resize(std::min(cell.find("+0x"), cell.size()));
                stack = {
                    dictionary.frames.intern({.symbol = dictionary.intern(cell), .kernel = true})};
                values["caller"_label] = cell;
            } else if (title != "acquired") {
                values[title == "symbol" || title == "Name" ? std::string("lock"_label)
                                                            : label_for_title(title, {})] = cell;
            }
        }
        if (__builtin_add_overflow(total_, waits.sum, &total_)) return false;
        for (const auto& [label, value] : values) table.labels.insert(label);
        table
            .samples[{dictionary.stacks.intern(stack),
                      dictionary.intern(Labels(values.begin(), values.end()))}]
            .merge(waits);
        return true;
    }

    Imported result_;
    std::vector<std::string> titles_;
    std::optional<RowPattern> pattern_;
    std::optional<RowPattern> shorter_;
    uint64_t total_ = 0;
};

}  // namespace

bool is_perf_lock_titles(const Lines& lines) {
    return !lock_titles(lines.line()).empty();
}

StatusOr<Imported> read_perf_lock(std::string_view text) {
    return LockReader().read(text);
}

}  // namespace iolens
