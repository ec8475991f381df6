// The maps of bpftrace that count or sum. A key may have stacks, leaf first:
// @io[
//     submit_bio+1
//     vfs_read+90
// , backup]: 10
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include "lib/formats/named_stack.h"
#include "lib/formats/pasted_table.h"
#include "lib/formats/recognise.h"

namespace iolens {
namespace {

const RE2 kEntryStart(R"(\s*(@\w*)\[(.*))", kBytes);
const RE2 kEntryEnd(R"((.*)\]:\s*(.*))", kBytes);

class MapReader {
  public:
    explicit MapReader(std::string_view text) : lines_(text) {}

    StatusOr<Imported> read() {
        while (lines_.next())
            if (std::string map, first; RE2::FullMatch(lines_.line(), kEntryStart, &map, &first))
                RETURN_IF_ERROR(read_entry(map, first));
        for (const auto& [map, key, value] : entries_) RETURN_IF_ERROR(add(map, key, value));
        std::vector<Table>& tables = result_.profile.tables;
        if (tables.empty())
            return error(Code::kDataLoss,
                         "it seems to be bpftrace's output, but no map has a count or a sum");
        if (!unread_.empty())
            result_.notes.push_back(fmt::format("only maps that count or sum are read, and not {}",
                                                fmt::join(unread_, ", ")));
        // Scripts leave maps of timestamps behind, which must not be the default.
        const auto first = std::ranges::find_if(
            tables, [this](const Table& table) { return with_stacks_.contains(table.name); });
        if (first != tables.end()) std::rotate(tables.begin(), first, first + 1);
        return std::move(result_);
    }

  private:
    struct Key {
        std::vector<std::string> values;
        std::vector<std::vector<std::string>> stacks;

        void add_values(const std::string& text) {
            for (const absl::string_view value : absl::StrSplit(text, ',', absl::SkipWhitespace()))
                values.emplace_back(trim({value.data(), value.size()}));
        }
    };

    Status read_entry(const std::string& map, const std::string& first) {
        Key key;
        std::string last, value;
        if (RE2::FullMatch(first, kEntryEnd, &last, &value)) {
            key.add_values(last);
            return keep(map, key, value);
        }
        key.add_values(first);
        key.stacks.emplace_back();
        for (size_t frames = 0; !RE2::FullMatch(lines_.peek(), kEntryStart) && lines_.next();) {
            const std::string line(trim(lines_.line()));
            const bool ends = RE2::FullMatch(line, kEntryEnd, &last, &value);
            if (ends || line.starts_with(',')) {
                key.add_values(ends ? last : line);
                if (ends) return keep(map, key, value);
                key.stacks.emplace_back();
            } else if (!line.empty() && !is_ellipsis(line)) {
                if (++frames > kDeepestStack) return lines_.too_deep();
                key.stacks.back().push_back(plain_frame_name(line));
            }
        }
        return lines_.skip(result_);
    }

    /// A map's stacks at one place in its key are all of one side, and a quarter that look like the
    /// kernel's decide it.
    Status keep(const std::string& map, const Key& key, const std::string& value) {
        for (size_t i = 0; i < key.stacks.size(); ++i)
            if (!key.stacks[i].empty())
                kernel_votes_[{map, i}] +=
                    count_kernel_frames(key.stacks[i]) * 2 > key.stacks[i].size() ? 3 : -1;
        entries_.emplace_back(map, key, value);
        return {};
    }

    Stack stack_of(const std::string& map, const Key& key) {
        Stack kernel, user;
        for (size_t i = 0; i < key.stacks.size(); ++i) {
            const bool of_the_kernel = kernel_votes_[{map, i}] > 0;
            append_frames(key.stacks[i], of_the_kernel ? key.stacks[i].size() : 0,
                          result_.profile.dictionary, of_the_kernel ? kernel : user);
        }
        kernel.insert(kernel.end(), user.begin(), user.end());
        return kernel;
    }

    Status add(const std::string& map, const Key& key, const std::string& number) {
        constexpr size_t kLongestComm = 15;
        uint64_t value = 0;
        if (!absl::SimpleAtoi(number, &value) || __builtin_add_overflow(total_, value, &total_)) {
            unread_.insert(map);
            return {};
        }
        Profile& profile = result_.profile;
        Table& table = profile.add_table({.name = map, .event = map, .unit = "samples"});
        if (profile.tables.size() > kMostEvents) return lines_.too_many_events();
        if (!key.stacks.empty()) with_stacks_.insert(map);

        // The output does not say what a key is. Beside a stack, a short text is nearly always
        // comm.
        std::map<std::string, std::string> labels;
        size_t others = 0;
        for (const std::string& text : key.values | std::views::take(RowPattern::kMostCells)) {
            const bool is_comm = !key.stacks.empty() && !labels.contains("comm"_label) &&
                                 text.size() <= kLongestComm &&
                                 text.find_first_not_of("-0123456789") != std::string::npos;
            if (!is_comm) ++others;
            labels[is_comm       ? std::string("comm"_label)
                   : others == 1 ? "key"
                                 : fmt::format("key{}", others)] = text;
        }
        for (const auto& [label, text] : labels) table.labels.insert(label);
        table
            .samples[{profile.dictionary.stacks.intern(stack_of(map, key)),
                      profile.dictionary.intern(Labels(labels.begin(), labels.end()))}]
            .merge({.count = value, .sum = value});
        return {};
    }

    Lines lines_;
    Imported result_;
    std::vector<std::tuple<std::string, Key, std::string>> entries_;
    std::map<std::pair<std::string, size_t>, int64_t> kernel_votes_;
    Names with_stacks_;
    Names unread_;
    uint64_t total_ = 0;
};

}  // namespace

bool is_bpftrace_entry(const Lines& lines) {
    std::string map, first;
    return RE2::FullMatch(lines.line(), kEntryStart, &map, &first) &&
           (first.empty() || first.ends_with(',') || RE2::FullMatch(first, kEntryEnd));
}

StatusOr<Imported> read_bpftrace(std::string_view text) {
    return MapReader(text).read();
}

}  // namespace iolens
