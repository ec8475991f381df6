#include "lib/profile/merge.h"

#include <memory>

namespace iolens {
namespace {

template <typename Id>
Id translate(std::vector<Id>& known, Id id, const auto& copy) {
    Id& translated = known[index(id)];
    if (translated == Id{} && id != Id{}) translated = copy();
    return translated;
}

/// A part being filled, with an upper bound on its encoded size.
class Part {
  public:
    explicit Part(const Profile& whole) : import_(whole.dictionary, profile.dictionary) {
        for (const Table& table : whole.tables)
            profile.add_table(
                {table.name, table.event, table.unit, table.labels, table.total_labels});
    }

    void add(size_t table, Rows Table::* rows, RowKey key, const Measure& measure) {
        (profile.tables[table].*rows)[import_(key)].merge(measure);
        bytes += 80 + 12 * measure.histogram.buckets().size();
        const Dictionary& known = profile.dictionary;
        while (strings_ < known.strings.size())
            bytes += 4 + known.strings[StringId{strings_++}].size();
        while (stacks_ < known.stacks.size())
            bytes += 8 + 3 * known.stacks[StackId{stacks_++}].size();
        while (sets_ < known.label_sets.size())
            bytes += 8 + 6 * known.label_sets[LabelSetId{sets_++}].size();
        bytes += size_t{32} * (known.frames.size() - std::exchange(frames_, known.frames.size()));
    }

    Profile profile;
    size_t bytes = 0;

  private:
    Importer import_;
    uint32_t strings_ = 0, frames_ = 0, stacks_ = 0, sets_ = 0;  // counted so far
};

}  // namespace

Importer::Importer(const Dictionary& from, Dictionary& to, FrameEdit edit)
    : from_(from),
      to_(to),
      edit_(std::move(edit)),
      strings_(from.strings.size()),
      frames_(from.frames.size()),
      stacks_(from.stacks.size()),
      label_sets_(from.label_sets.size()) {}

StringId Importer::operator()(StringId id) {
    return translate(strings_, id, [&] { return to_.intern(from_.strings[id]); });
}

FrameId Importer::operator()(FrameId id) {
    return translate(frames_, id, [&] {
        Frame frame = from_.frames[id];
        for (StringId* text : {&frame.module, &frame.build_id, &frame.symbol})
            *text = (*this)(*text);
        if (edit_) edit_(frame, to_);
        return to_.frames.intern(frame);
    });
}

StackId Importer::operator()(StackId id) {
    return translate(stacks_, id, [&] {
        Stack stack = from_.stacks[id];
        for (FrameId& frame : stack) frame = (*this)(frame);
        return to_.stacks.intern(std::move(stack));
    });
}

LabelSetId Importer::operator()(LabelSetId id) {
    return translate(label_sets_, id, [&] {
        LabelSet set = from_.label_sets[id];
        for (auto& label : set) label = {(*this)(label.first), (*this)(label.second)};
        return to_.intern(std::move(set));
    });
}

void merge(Profile& into, const Profile& from, Importer::FrameEdit edit) {
    into.coverage.merge(from.coverage);
    Importer import(from.dictionary, into.dictionary, std::move(edit));
    for (const Table& table : from.tables) {
        Table& merged = into.add_table(table);
        for (const auto rows : {&Table::totals, &Table::samples})
            for (const auto& [key, measure] : table.*rows)
                (merged.*rows)[import(key)].merge(measure);
    }
}

bool split(const Profile& profile, size_t part_bytes,
           const std::function<bool(const Profile&, bool)>& take) {
    auto part = std::make_unique<Part>(profile);
    part->profile.coverage = profile.coverage;
    for (const Table& table : profile.tables) part->profile.add_table(table);

    for (size_t table = 0; table < profile.tables.size(); ++table) {
        for (const auto rows : {&Table::totals, &Table::samples}) {
            for (const auto& [key, measure] : profile.tables[table].*rows) {
                if (part->bytes >= part_bytes) {
                    if (!take(part->profile, false)) return false;
                    part = std::make_unique<Part>(profile);
                }
                part->add(table, rows, key, measure);
            }
        }
    }
    return take(part->profile, true);
}

}  // namespace iolens
