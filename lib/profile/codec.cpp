#include "lib/profile/codec.h"

#include <algorithm>
#include <ranges>

#include <google/protobuf/wire_format_lite.h>

#include "iolens/v1/profile.pb.h"
#include "lib/base/compress.h"

namespace iolens {
namespace {

constexpr std::string_view kRecordingMagic{"IOLENS\0", 7};
constexpr uint8_t kRecordingVersion = 1;

/// Writes dictionary entries and rows into a message. `number` gives an ID's index there.
void encode_entry(const std::string& text, v1::Profile& message, const auto& /*number*/) {
    message.add_strings(text);
}

void encode_entry(const Frame& frame, v1::Profile& message, auto& number) {
    v1::Frame& out = *message.add_frames();
    out.set_module(number(frame.module));
    out.set_build_id(number(frame.build_id));
    out.set_offset(frame.offset);
    out.set_symbol(number(frame.symbol));
    out.set_namesake(frame.namesake);
    out.set_kernel(frame.kernel);
    out.set_bias(frame.bias);
}

void encode_entry(const Stack& stack, v1::Profile& message, auto& number) {
    auto& frames = *message.add_stacks()->mutable_frames();
    frames.Reserve(static_cast<int>(stack.size()));
    for (const FrameId frame : stack) frames.Add(number(frame));
}

void encode_entry(const LabelSet& set, v1::Profile& message, auto& number) {
    v1::LabelSet& out = *message.add_label_sets();
    for (const auto& [key, value] : set) {
        out.add_pairs(number(key));
        out.add_pairs(number(value));
    }
}

void encode_row(RowKey key, const Measure& measure, v1::Row& out, auto& number) {
    out.set_stack(number(key.stack));
    out.set_label_set(number(key.labels));
    out.set_count(measure.count);
    out.set_sum(measure.sum);
    out.set_max(measure.max);
    out.set_samples(measure.samples);
    out.set_bytes(measure.bytes);
    out.set_errors(measure.errors);
    out.set_time_ns(measure.time);
    out.set_unended(measure.unended);
    out.mutable_buckets()->Reserve(static_cast<int>(measure.histogram.buckets().size()));
    out.mutable_bucket_counts()->Reserve(static_cast<int>(measure.histogram.buckets().size()));
    for (const auto& bucket : measure.histogram.buckets()) {
        out.add_buckets(bucket.index);
        out.add_bucket_counts(bucket.count);
    }
}

constexpr auto kSameNumber = [](auto id) { return index(id); };

void encode_dictionary(const Dictionary& dictionary, DictionarySize skip, v1::Profile& message) {
    const auto encode_all = [&](const auto& interner, uint32_t first) {
        for (const auto* entry : interner.values() | std::views::drop(first))
            encode_entry(*entry, message, kSameNumber);
    };
    encode_all(dictionary.strings, skip.strings);
    encode_all(dictionary.frames, skip.frames);
    encode_all(dictionary.stacks, skip.stacks);
    encode_all(dictionary.label_sets, skip.label_sets);
}

void encode_rows(const Rows& rows, google::protobuf::RepeatedPtrField<v1::Row>& messages) {
    // In order, they compress better.
    std::vector<std::pair<RowKey, const Measure*>> sorted;
    sorted.reserve(rows.size());
    for (const auto& [key, measure] : rows) sorted.emplace_back(key, &measure);
    std::ranges::sort(sorted);
    for (const auto& [key, measure] : sorted)
        encode_row(key, *measure, *messages.Add(), kSameNumber);
}

void encode_coverage(const Coverage& coverage, v1::Profile& message) {
    for (const Span& span : coverage.spans) {
        v1::Span& out = *message.add_spans();
        out.set_start_ns(absl::ToUnixNanos(span.start));
        out.set_end_ns(absl::ToUnixNanos(span.end));
    }
    for (const Host& host : coverage.hosts) {
        v1::Host& out = *message.add_hosts();
        out.set_name(host.name);
        out.set_kernel(host.kernel);
    }
    message.set_resolution_ns(absl::ToInt64Nanoseconds(coverage.resolution));
}

v1::Table& encode_header(const TableHeader& table, v1::Profile& message) {
    v1::Table& out = *message.add_tables();
    out.set_name(table.name);
    out.set_event(table.event);
    out.set_unit(table.unit);
    out.set_covered_ns(absl::ToInt64Nanoseconds(table.covered));
    out.mutable_losses()->insert(table.losses.begin(), table.losses.end());
    out.set_uncounted(table.uncounted);
    out.set_thinned_ns(absl::ToInt64Nanoseconds(table.thinned));
    out.set_capped_ns(absl::ToInt64Nanoseconds(table.capped));
    out.set_timed_ns(absl::ToInt64Nanoseconds(table.timed));
    for (const std::string& label : table.labels) out.add_labels(label);
    for (const std::string& label : table.total_labels) out.add_total_labels(label);
    return out;
}

void encode_without_dictionary(const Profile& profile, v1::Profile& message) {
    encode_coverage(profile.coverage, message);
    for (const Table& table : profile.tables) {
        v1::Table& out = encode_header(table, message);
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
        .thinned = absl::Nanoseconds(in.thinned_ns()),
        .capped = absl::Nanoseconds(in.capped_ns()),
        .timed = absl::Nanoseconds(in.timed_ns()),
    };
}

/// A message on an arena: one has thousands of small parts.
class ScratchMessage {
  public:
    v1::Profile& operator*() { return *message_; }
    v1::Profile* operator->() { return message_; }

  private:
    static google::protobuf::ArenaOptions large_blocks() {
        google::protobuf::ArenaOptions options;
        options.start_block_size = 4096;
        options.max_block_size = 96 << 10;  // under the size that malloc maps anew each time
        return options;
    }

    google::protobuf::Arena arena_{large_blocks()};
    v1::Profile* message_ = google::protobuf::Arena::CreateMessage<v1::Profile>(&arena_);
};

/// One part of a profile, with the dictionary entries that its rows use, numbered anew.
class Part {
  public:
    /// The first part carries all that adds up when parts are merged.
    Part(const Profile& whole, bool first) : from_(whole.dictionary) {
        if (first) encode_coverage(whole.coverage, *message);
        for (const Table& table : whole.tables)
            encode_header(first ? TableHeader(table)
                                : TableHeader{table.name, table.event, table.unit, table.labels,
                                              table.total_labels},
                          *message);
        (*this)(StringId{}), (*this)(FrameId{}), (*this)(StackId{}), (*this)(LabelSetId{});
    }

    void add(int table, bool totals, RowKey key, const Measure& measure) {
        v1::Table& out = *message->mutable_tables(table);
        encode_row(key, measure, totals ? *out.add_totals() : *out.add_samples(), *this);
        bytes += 92 + 12 * measure.histogram.buckets().size();
    }

    uint32_t operator()(StringId id) { return number(strings_, from_.strings, id, 1); }
    uint32_t operator()(FrameId id) { return number(frames_, from_.frames, id, 0); }
    uint32_t operator()(StackId id) { return number(stacks_, from_.stacks, id, 3); }
    uint32_t operator()(LabelSetId id) { return number(sets_, from_.label_sets, id, 6); }

    ScratchMessage message;
    size_t bytes = 0;  // at most, when encoded

  private:
    struct Numbering {
        std::vector<uint32_t> next_of;  // by ID: its index here plus one, or 0
        uint32_t used = 0;
    };

    template <typename Id, typename T>
    uint32_t number(Numbering& numbering, const Interner<Id, T>& entries, Id id,
                    size_t item_bytes) {
        if (numbering.used == 0) numbering.next_of.resize(entries.size());
        uint32_t& next = numbering.next_of[index(id)];
        if (next == 0) {
            next = ++numbering.used;
            encode_entry(entries[id], *message, *this);
            if constexpr (std::ranges::range<T>)
                bytes += 8 + item_bytes * entries[id].size();
            else
                bytes += 32;
        }
        return next - 1;
    }

    const Dictionary& from_;
    Numbering strings_, frames_, stacks_, sets_;
};

/// Gives `take` each field of a serialized message: its number, all its bytes, and those after its
/// length.
bool for_each_field(std::string_view message, const auto& take) {
    using Wire = google::protobuf::internal::WireFormatLite;
    google::protobuf::io::CodedInputStream in(reinterpret_cast<const uint8_t*>(message.data()),
                                              static_cast<int>(message.size()));
    for (int start = 0; std::cmp_less(start, message.size()); start = in.CurrentPosition()) {
        const uint32_t tag = in.ReadTag();
        int length = 0;
        const bool delimited = Wire::GetTagWireType(tag) == Wire::WIRETYPE_LENGTH_DELIMITED;
        if (!(delimited ? in.ReadVarintSizeAsInt(&length) && in.Skip(length)
                        : Wire::SkipField(&in, tag)))
            return false;
        const std::string_view field = message.substr(start, in.CurrentPosition() - start);
        if (!take(Wire::GetTagFieldNumber(tag), field, field.substr(field.size() - length)))
            return false;
    }
    return true;
}

/// Parsing rows is most of a query's time, so those that are not wanted are stepped over.
bool parse_wanted(std::string_view serialized, const Decoder::TableFilter& wanted,
                  v1::Profile& message) {
    std::string rest;
    const auto add_table = [&](std::string_view whole) {
        std::string header, totals;
        const bool sound =
            for_each_field(whole, [&](int number, std::string_view field, std::string_view) {
                if (number != v1::Table::kSamplesFieldNumber)
                    (number == v1::Table::kTotalsFieldNumber ? totals : header) += field;
                return true;
            });
        v1::Table& table = *message.add_tables();
        if (!sound || !table.ParseFromString(header)) return false;
        const Decoder::Wanted part = wanted(decode_header(table));
        if (part == Decoder::Wanted::kAll)
            return table.ParseFromArray(whole.data(), static_cast<int>(whole.size()));
        if (part == Decoder::Wanted::kTotals) return table.MergeFromString(totals);
        message.mutable_tables()->RemoveLast();
        return true;
    };
    return for_each_field(serialized,
                          [&](int number, std::string_view field, std::string_view value) {
                              if (number == v1::Profile::kTablesFieldNumber)
                                  return add_table(value);
                              rest += field;
                              return true;
                          }) &&
           message.MergeFromString(rest);
}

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

bool Decoder::is_sound(const v1::Profile& message) const {
    const auto below = [](size_t known, int added) {
        return [size = known + added](uint32_t position) { return position < size; };
    };
    const auto is_string = below(strings_.size(), message.strings_size());
    const auto is_frame = below(frames_.size(), message.frames_size());
    const auto is_stack = below(stacks_.size(), message.stacks_size());
    const auto is_label_set = below(label_sets_.size(), message.label_sets_size());
    const auto is_row = [&](const v1::Row& row) {
        return is_stack(row.stack()) && is_label_set(row.label_set()) &&
               row.buckets_size() == row.bucket_counts_size() &&
               std::ranges::all_of(row.buckets(), below(Histogram::kBuckets, 0));
    };

    for (const v1::Frame& frame : message.frames())
        if (!is_string(std::max({frame.module(), frame.build_id(), frame.symbol()}))) return false;
    for (const v1::Stack& stack : message.stacks())
        if (!std::ranges::all_of(stack.frames(), is_frame)) return false;
    for (const v1::LabelSet& set : message.label_sets())
        if (set.pairs_size() % 2 || !std::ranges::all_of(set.pairs(), is_string)) return false;
    return std::ranges::all_of(message.tables(), [&](const v1::Table& table) {
        return std::ranges::all_of(table.totals(), is_row) &&
               std::ranges::all_of(table.samples(), is_row);
    });
}

StackId Decoder::stack_at(uint32_t position) {
    auto& [first, depth, id] = stacks_[position];
    if (id == StackId{} && depth > 0)
        id = profile.dictionary.stacks.intern(
            Stack(stack_frames_.begin() + first, stack_frames_.begin() + first + depth));
    return id;
}

void Decoder::keep_unused_stacks() {
    profile.dictionary.stacks.reserve(stacks_.size());
    for (uint32_t position = 0; position < stacks_.size(); ++position) stack_at(position);
}

void Decoder::add_dictionary(const v1::Profile& message) {
    Dictionary& dictionary = profile.dictionary;
    for (const std::string& text : message.strings()) strings_.push_back(dictionary.intern(text));
    for (const v1::Frame& frame : message.frames())
        frames_.push_back(dictionary.frames.intern(
            Frame{strings_[frame.module()], strings_[frame.build_id()], frame.offset(),
                  strings_[frame.symbol()], frame.namesake(), frame.kernel(), frame.bias()}));
    for (const v1::Stack& in : message.stacks()) {
        stacks_.push_back(
            {static_cast<uint32_t>(stack_frames_.size()), static_cast<uint32_t>(in.frames_size())});
        for (const uint32_t frame : in.frames()) stack_frames_.push_back(frames_[frame]);
    }
    for (const v1::LabelSet& in : message.label_sets()) {
        LabelSet set;
        for (int i = 0; i + 1 < in.pairs_size(); i += 2)
            set.emplace_back(strings_[in.pairs(i)], strings_[in.pairs(i + 1)]);
        label_sets_.push_back(dictionary.intern(std::move(set)));
    }
}

void Decoder::add_rows(const auto& messages, Rows& rows) {
    if (rows.empty()) rows.reserve(messages.size());
    // The keys first: a large table is mostly out of the cache, and can then be fetched ahead.
    constexpr size_t kAhead = 8;
    std::vector<RowKey> keys;
    keys.reserve(messages.size());
    for (const v1::Row& row : messages)
        keys.push_back({stack_at(row.stack()), label_sets_[row.label_set()]});
    Measure measure;
    for (size_t next = 0; const v1::Row& row : messages) {
        if (next + kAhead < keys.size()) rows.prefetch(keys[next + kAhead]);
        measure = {row.count(),
                   row.sum(),
                   row.max(),
                   row.samples(),
                   row.bytes(),
                   row.errors(),
                   std::move(measure.histogram),
                   row.time_ns(),
                   row.unended()};
        measure.histogram.clear();
        for (int i = 0; i < row.buckets_size(); ++i)
            measure.histogram.add(row.buckets(i), row.bucket_counts(i));
        rows[keys[next++]].merge(measure);
    }
}

Status Decoder::add(const v1::Profile& message) {
    for (const v1::Span& span : message.spans())
        if (span.end_ns() < span.start_ns())
            return error(Code::kDataLoss, "it is damaged (a time range ends before it starts)");
    if (!is_sound(message))
        return error(Code::kDataLoss, "it is damaged (an index is out of range)");

    Coverage& coverage = profile.coverage;
    for (const v1::Span& span : message.spans())
        coverage.add({absl::FromUnixNanos(span.start_ns()), absl::FromUnixNanos(span.end_ns())});
    for (const v1::Host& host : message.hosts())
        coverage.hosts.insert({host.name(), host.kernel()});
    coverage.resolution = std::max(coverage.resolution, absl::Nanoseconds(message.resolution_ns()));

    add_dictionary(message);
    if (profile.tables.empty() && !message.tables().empty())
        profile.dictionary.stacks.reserve(message.stacks_size());
    for (const v1::Table& in : message.tables()) {
        Table& table = profile.add_table(decode_header(in));
        add_rows(in.totals(), table.totals);
        add_rows(in.samples(), table.samples);
    }
    return {};
}

Status Decoder::add_part(const v1::Profile& message) {
    strings_.clear();
    frames_.clear();
    stacks_.clear();
    stack_frames_.clear();
    label_sets_.clear();
    return add(message);
}

Status Decoder::add_packed(std::string_view bytes, const TableFilter& wanted) {
    ASSIGN_OR_RETURN(const std::string serialized, decompress(bytes));
    ScratchMessage message;
    if (!(wanted ? parse_wanted(serialized, wanted, *message)
                 : message->ParseFromString(serialized)))
        return error(Code::kDataLoss, "it is damaged (not a profile message)");
    return add(*message);
}

void encode(const Profile& profile, v1::Profile& message) {
    encode_dictionary(profile.dictionary, {}, message);
    encode_without_dictionary(profile, message);
}

bool encode_in_parts(const Profile& profile, size_t part_bytes,
                     const std::function<bool(v1::Profile&, bool)>& take) {
    auto part = std::make_unique<Part>(profile, true);
    for (int table = 0; table < std::ssize(profile.tables); ++table) {
        for (const auto rows : {&Table::totals, &Table::samples}) {
            for (const auto& [key, measure] : profile.tables[table].*rows) {
                if (part->bytes >= part_bytes) {
                    if (!take(*part->message, false)) return false;
                    part = std::make_unique<Part>(profile, false);
                }
                part->add(table, rows == &Table::totals, key, measure);
            }
        }
    }
    return take(*part->message, true);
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

bool is_recording(std::string_view bytes) {
    return bytes.starts_with(kRecordingMagic);
}

StatusOr<Profile> from_recording(std::string_view bytes) {
    if (!is_recording(bytes) || bytes == kRecordingMagic)
        return error(Code::kDataLoss, "it is not an iolens recording");
    const auto version = static_cast<uint8_t>(bytes[kRecordingMagic.size()]);
    if (version > kRecordingVersion)
        return error(Code::kUnimplemented,
                     "it has format {}, and this iolens reads up to {}: upgrade it", version,
                     kRecordingVersion);
    return unpack(bytes.substr(kRecordingMagic.size() + 1));
}

}  // namespace iolens
