#include "lib/profile/codec.h"

#include <algorithm>
#include <ranges>

#include "iolens/v1/profile.pb.h"
#include "lib/base/compress.h"

namespace iolens {
namespace {

constexpr std::string_view kRecordingMagic{"IOLENS\0", 7};
constexpr uint8_t kRecordingVersion = 1;

void encode_dictionary(const Dictionary& dictionary, DictionarySize skip, v1::Profile& message) {
    using std::views::drop;
    for (const std::string* text : dictionary.strings.values() | drop(skip.strings))
        message.add_strings(*text);
    for (const Frame* frame : dictionary.frames.values() | drop(skip.frames)) {
        v1::Frame& out = *message.add_frames();
        out.set_module(index(frame->module));
        out.set_build_id(index(frame->build_id));
        out.set_offset(frame->offset);
        out.set_symbol(index(frame->symbol));
        out.set_namesake(frame->namesake);
        out.set_kernel(frame->kernel);
    }
    for (const Stack* stack : dictionary.stacks.values() | drop(skip.stacks)) {
        v1::Stack& out = *message.add_stacks();
        for (const FrameId frame : *stack) out.add_frames(index(frame));
    }
    for (const LabelSet* set : dictionary.label_sets.values() | drop(skip.label_sets)) {
        v1::LabelSet& out = *message.add_label_sets();
        for (const auto& [key, value] : *set) {
            out.add_pairs(index(key));
            out.add_pairs(index(value));
        }
    }
}

void encode_rows(const Rows& rows, google::protobuf::RepeatedPtrField<v1::Row>& messages) {
    // In order, they compress better.
    std::vector<std::pair<RowKey, const Measure*>> sorted;
    sorted.reserve(rows.size());
    for (const auto& [key, measure] : rows) sorted.emplace_back(key, &measure);
    std::ranges::sort(sorted);
    for (const auto& [key, measure] : sorted) {
        v1::Row& out = *messages.Add();
        out.set_stack(index(key.stack));
        out.set_label_set(index(key.labels));
        out.set_count(measure->count);
        out.set_sum(measure->sum);
        out.set_max(measure->max);
        out.set_samples(measure->samples);
        out.set_bytes(measure->bytes);
        out.set_errors(measure->errors);
        for (const auto& bucket : measure->histogram.buckets()) {
            out.add_buckets(bucket.index);
            out.add_bucket_counts(bucket.count);
        }
    }
}

void encode_without_dictionary(const Profile& profile, v1::Profile& message) {
    for (const Span& span : profile.coverage.spans) {
        v1::Span& out = *message.add_spans();
        out.set_start_ns(absl::ToUnixNanos(span.start));
        out.set_end_ns(absl::ToUnixNanos(span.end));
    }
    for (const Host& host : profile.coverage.hosts) {
        v1::Host& out = *message.add_hosts();
        out.set_name(host.name);
        out.set_kernel(host.kernel);
    }
    message.set_resolution_ns(absl::ToInt64Nanoseconds(profile.coverage.resolution));
    for (const Table& table : profile.tables) {
        v1::Table& out = *message.add_tables();
        out.set_name(table.name);
        out.set_event(table.event);
        out.set_unit(table.unit);
        out.set_covered_ns(absl::ToInt64Nanoseconds(table.covered));
        out.mutable_losses()->insert(table.losses.begin(), table.losses.end());
        out.set_uncounted(table.uncounted);
        for (const std::string& label : table.labels) out.add_labels(label);
        for (const std::string& label : table.total_labels) out.add_total_labels(label);
        encode_rows(table.totals, *out.mutable_totals());
        encode_rows(table.samples, *out.mutable_samples());
    }
}

TableHeader decode_header(const v1::Table& in) {
    return {
        .name = in.name(),
        .event = in.event(),
        .unit = in.unit(),
        .labels = {in.labels().begin(), in.labels().end()},
        .total_labels = {in.total_labels().begin(), in.total_labels().end()},
        .covered = absl::Nanoseconds(in.covered_ns()),
        .losses = {in.losses().begin(), in.losses().end()},
        .uncounted = in.uncounted(),
    };
}

/// A message on an arena: one has thousands of small parts.
class ScratchMessage {
  public:
    v1::Profile& operator*() { return *message_; }
    v1::Profile* operator->() { return message_; }

  private:
    google::protobuf::Arena arena_;
    v1::Profile* message_ = google::protobuf::Arena::CreateMessage<v1::Profile>(&arena_);
};

std::string pack_with(const std::function<void(v1::Profile&)>& fill) {
    ScratchMessage message;
    fill(*message);
    return compress(message->SerializeAsString());
}

}  // namespace

DictionarySize DictionarySize::of(const Dictionary& dictionary) {
    return {dictionary.strings.size(), dictionary.frames.size(), dictionary.stacks.size(),
            dictionary.label_sets.size()};
}

template <typename Id>
Id Decoder::at(const std::vector<Id>& ids, uint32_t position) {
    if (position < ids.size()) return ids[position];
    valid_ = false;
    return Id{};
}

void Decoder::add_dictionary(const v1::Profile& message) {
    Dictionary& dictionary = profile.dictionary;
    for (const std::string& text : message.strings()) strings_.push_back(dictionary.intern(text));
    for (const v1::Frame& frame : message.frames())
        frames_.push_back(dictionary.frames.intern(
            Frame{at(strings_, frame.module()), at(strings_, frame.build_id()), frame.offset(),
                  at(strings_, frame.symbol()), frame.namesake(), frame.kernel()}));
    for (const v1::Stack& in : message.stacks()) {
        Stack stack;
        stack.reserve(in.frames_size());
        for (const uint32_t frame : in.frames()) stack.push_back(at(frames_, frame));
        stacks_.push_back(dictionary.stacks.intern(std::move(stack)));
    }
    for (const v1::LabelSet& in : message.label_sets()) {
        LabelSet set;
        valid_ &= in.pairs_size() % 2 == 0;
        for (int i = 0; i + 1 < in.pairs_size(); i += 2)
            set.emplace_back(at(strings_, in.pairs(i)), at(strings_, in.pairs(i + 1)));
        label_sets_.push_back(dictionary.intern(std::move(set)));
    }
}

void Decoder::add_rows(const auto& messages, Rows& rows) {
    if (rows.empty()) rows.reserve(messages.size());
    for (const v1::Row& row : messages) {
        Measure& measure = rows[{at(stacks_, row.stack()), at(label_sets_, row.label_set())}];
        measure.merge(
            {row.count(), row.sum(), row.max(), row.samples(), row.bytes(), row.errors()});
        valid_ &= row.buckets_size() == row.bucket_counts_size();
        for (int i = 0; valid_ && i < row.buckets_size(); ++i) {
            valid_ &= row.buckets(i) < Histogram::kBuckets;
            measure.histogram.add(row.buckets(i), row.bucket_counts(i));
        }
    }
}

Status Decoder::add(const v1::Profile& message, const TableFilter& wanted) {
    Coverage& coverage = profile.coverage;
    for (const v1::Span& span : message.spans()) {
        if (span.end_ns() < span.start_ns())
            return error(Code::kDataLoss, "it is damaged (a time range ends before it starts)");
        coverage.add({absl::FromUnixNanos(span.start_ns()), absl::FromUnixNanos(span.end_ns())});
    }
    for (const v1::Host& host : message.hosts())
        coverage.hosts.insert({host.name(), host.kernel()});
    coverage.resolution = std::max(coverage.resolution, absl::Nanoseconds(message.resolution_ns()));

    add_dictionary(message);
    for (const v1::Table& in : message.tables()) {
        const TableHeader header = decode_header(in);
        if (wanted && !wanted(header)) continue;
        Table& table = profile.add_table(header);
        add_rows(in.totals(), table.totals);
        add_rows(in.samples(), table.samples);
    }
    return valid_ ? Status() : error(Code::kDataLoss, "it is damaged (an index is out of range)");
}

Status Decoder::add_packed(std::string_view bytes, const TableFilter& wanted) {
    ASSIGN_OR_RETURN(const std::string serialized, decompress(bytes));
    ScratchMessage message;
    if (!message->ParseFromString(serialized))
        return error(Code::kDataLoss, "it is damaged (not a profile message)");
    return add(*message, wanted);
}

void encode(const Profile& profile, v1::Profile& message) {
    encode_dictionary(profile.dictionary, {}, message);
    encode_without_dictionary(profile, message);
}

StatusOr<Profile> decode(const v1::Profile& message) {
    Decoder decoder;
    RETURN_IF_ERROR(decoder.add(message));
    return std::move(decoder.profile);
}

std::string pack(const Profile& profile) {
    return pack_with([&](v1::Profile& message) { encode(profile, message); });
}

std::string pack_dictionary(const Dictionary& dictionary, DictionarySize already_packed) {
    return pack_with(
        [&](v1::Profile& message) { encode_dictionary(dictionary, already_packed, message); });
}

std::string pack_without_dictionary(const Profile& profile) {
    return pack_with([&](v1::Profile& message) { encode_without_dictionary(profile, message); });
}

StatusOr<Profile> unpack(std::string_view bytes) {
    Decoder decoder;
    RETURN_IF_ERROR(decoder.add_packed(bytes));
    return std::move(decoder.profile);
}

std::string to_recording(const Profile& profile) {
    return std::string(kRecordingMagic) + char{kRecordingVersion} + pack(profile);
}

StatusOr<Profile> from_recording(std::string_view bytes) {
    if (bytes.empty()) return error(Code::kDataLoss, "it is empty");
    if (!bytes.starts_with(kRecordingMagic) || bytes == kRecordingMagic)
        return error(Code::kDataLoss, "it is not an iolens recording");
    const auto version = static_cast<uint8_t>(bytes[kRecordingMagic.size()]);
    if (version > kRecordingVersion)
        return error(Code::kUnimplemented,
                     "it has format {}, and this iolens reads up to {}: upgrade it", version,
                     kRecordingVersion);
    return unpack(bytes.substr(kRecordingMagic.size() + 1));
}

}  // namespace iolens
