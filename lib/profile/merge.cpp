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

Frame Importer::copy(FrameId id) {
    Frame frame = from_.frames[id];
    for (StringId* text : {&frame.module, &frame.build_id, &frame.symbol}) *text = (*this)(*text);
    return frame;
}

StackId Importer::operator()(StackId id) {
    return translate(stacks_, id, [&] {
        Stack stack;
        stack.reserve(from_.stacks[id].size());
        for (const FrameId frame : from_.stacks[id]) {
            if (!edit_) {
                stack.push_back(
                    translate(frames_, frame, [&] { return to_.frames.intern(copy(frame)); }));
                continue;
            }
            const auto [edited, fresh] = edited_.try_emplace(frame);
            if (fresh) edit_(copy(frame), to_, edited->second);
            stack.insert(stack.end(), edited->second.begin(), edited->second.end());
        }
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

const Profile& merge_all(std::span<const Profile> parts, Profile& storage) {
    if (parts.size() == 1) return parts.front();
    for (const Profile& part : parts) merge(storage, part);
    return storage;
}

}  // namespace iolens
