#include "lib/fleet/shipment.h"

#include <openssl/sha.h>
#include <re2/re2.h>

#include <random>

#include "iolens/v1/profile.pb.h"
#include "lib/fleet/schema.h"
#include "lib/profile/codec.h"

namespace iolens {
namespace {

constexpr size_t kMostStaticLabels = 16;
constexpr size_t kMostRememberedStacks = 200'000;

using LabelMap = std::map<std::string_view, std::string_view>;

void put_other_labels(const LabelMap& labels, RowWriter& out) {
    std::vector<std::pair<std::string_view, std::string_view>> others;
    for (const auto& label : labels)
        if (!has_column(label.first)) others.emplace_back(label);
    out.put_array(others, [](const auto& label) { return label.first; });
    out.put_array(others, [](const auto& label) { return label.second; });
}

RowWriter label_values(const LabelMap& labels) {
    RowWriter columns;
    for (const std::string_view name : label_columns())
        columns.put(labels.contains(name) ? labels.at(name) : "");
    put_other_labels(labels, columns);
    return columns;
}

/// Without what adds up, so that a host's headers are equal from minute to minute.
std::string describe(const TableHeader& table, const Host& host, const LabelMap& host_labels) {
    Profile bare{{.hosts = {host}}};
    Table& header =
        bare.add_table({table.name, table.event, table.unit, table.labels, table.total_labels});
    for (const auto& [name, value] : host_labels) header.labels.emplace(name);
    v1::Profile message;
    encode(bare, message);
    return message.SerializeAsString();
}

}  // namespace

StatusOr<StaticLabels> parse_static_labels(const std::vector<std::string>& texts) {
    static const RE2 form(R"(\s*([a-zA-Z_][\w.-]{0,62})\s*=\s*([^\s\p{Cc}]\P{Cc}{0,254}?)\s*)");
    static const RE2 row_fields(
        "sym|count|self|children|samples|bytes|errors|max|namesake|p[0-9]+");
    StaticLabels labels;
    for (const std::string& text : texts) {
        std::string name, value;
        if (!RE2::FullMatch(text, form, &name, &value))
            return error(Code::kInvalidArgument,
                         "'{:.80}' is not NAME=VALUE, such as rack=r12: a name is letters, digits "
                         "and _.-, and a value 1 to 255 printable characters",
                         text);
        if (has_column(name) || is_frame_key(name) || RE2::FullMatch(name, row_fields))
            return error(Code::kInvalidArgument, "reports already have a '{}': choose another name",
                         name);
        if (!labels.emplace(name, value).second)
            return error(Code::kInvalidArgument, "{} is given twice", name);
    }
    if (labels.size() > kMostStaticLabels)
        return error(Code::kInvalidArgument, "the limit is {} labels", kMostStaticLabels);
    return labels;
}

/// The id is a hash of the frames, so that all hosts give a stack the same.
uint64_t Shipment::add_stack(const Dictionary& dictionary, StackId stack) {
    if (stack == StackId{}) return 0;
    RowWriter frames;
    const auto column = [&](const auto& field) {
        frames.put_array(dictionary.stacks[stack],
                         [&](FrameId id) { return std::invoke(field, dictionary.frames[id]); });
    };
    for (const auto text : {&Frame::module, &Frame::build_id, &Frame::symbol})
        column(
            [&](const Frame& frame) { return std::string_view(dictionary.strings[frame.*text]); });
    column(&Frame::offset);
    column(&Frame::bias);
    column(&Frame::namesake);
    column(&Frame::kernel);

    std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
    SHA256(reinterpret_cast<const unsigned char*>(frames.bytes().data()), frames.bytes().size(),
           digest.data());
    const uint64_t id = std::bit_cast<std::array<uint64_t, 4>>(digest)[0];
    if (sent_stacks_.insert(id).second) {
        stacks_.put(id, day_);
        stacks_.append(frames);
    }
    return id;
}

void Shipment::add(const Profile& profile, const StaticLabels& labels) {
    const auto today = static_cast<uint16_t>((wall_time() - absl::UnixEpoch()) / absl::Hours(24));
    if (std::exchange(day_, today) != today || sent_stacks_.size() > kMostRememberedStacks)
        sent_stacks_.clear();

    const Dictionary& dictionary = profile.dictionary;
    const Host& host = *profile.coverage.hosts.begin();
    const Span extent = profile.coverage.extent();
    const auto minute = static_cast<uint32_t>(absl::ToUnixSeconds(extent.start) / 60 * 60);
    std::random_device random;
    const uint64_t batch = std::uniform_int_distribution<uint64_t>()(random);
    LabelMap host_labels(labels.begin(), labels.end());
    host_labels.insert({{"host"_label, host.name}, {"kernel"_label, host.kernel}});

    absl::flat_hash_map<StackId, uint64_t> stack_ids;
    absl::flat_hash_map<LabelSetId, RowWriter> columns;
    for (const Table& table : profile.tables) {
        const auto put = [&](Part part, std::string_view detail, RowKey key,
                             const Measure& measure) {
            if (!stack_ids.contains(key.stack))
                stack_ids[key.stack] = add_stack(dictionary, key.stack);
            if (!columns.contains(key.labels)) {
                LabelMap all = host_labels;
                for (const auto& [name, value] : dictionary.label_sets[key.labels])
                    all.emplace(dictionary.strings[name], dictionary.strings[value]);
                columns[key.labels] = label_values(all);
            }
            // Cycles have no bytes, so their time takes that column.
            measures_.put(minute, batch, table.event, table.name, table.unit, part, detail,
                          stack_ids[key.stack], measure.count, measure.sum, measure.max,
                          measure.samples, measure.bytes + measure.time, measure.errors);
            std::vector<Histogram::Bucket> buckets = measure.histogram.buckets();
            if (measure.unended)
                buckets.push_back({kUnendedBucket, static_cast<uint64_t>(measure.unended)});
            measures_.put_array(buckets, [](const Histogram::Bucket& bucket) {
                return static_cast<uint16_t>(bucket.index);
            });
            measures_.put_array(buckets, &Histogram::Bucket::count);
            measures_.append(columns[key.labels]);
        };
        put(Part::kHeader, describe(table, host, host_labels), {},
            {.count = table.uncounted,
             .sum = static_cast<uint64_t>(absl::ToInt64Nanoseconds(table.covered)),
             .max = static_cast<uint64_t>(&table - profile.tables.data()),
             .samples = static_cast<uint64_t>(absl::ToInt64Nanoseconds(table.thinned)),
             .bytes = static_cast<uint64_t>(absl::ToInt64Nanoseconds(table.capped)),
             .errors = static_cast<uint64_t>(absl::ToInt64Nanoseconds(table.timed))});
        for (const auto& [cause, count] : table.losses)
            put(Part::kLoss, cause, {}, {.count = count});
        for (const auto& [key, measure] : table.totals) put(Part::kTotal, "", key, measure);
        for (const auto& [key, measure] : table.samples) put(Part::kSample, "", key, measure);
    }

    commits_.put(minute, batch, absl::ToUnixNanos(extent.start), absl::ToUnixNanos(extent.end),
                 absl::ToInt64Nanoseconds(extent.length()));
    for (const auto edge : {&Span::start, &Span::end})
        commits_.put_array(profile.coverage.spans,
                           [&](const Span& span) { return absl::ToUnixNanos(span.*edge); });
    commits_.put(host.name, host.kernel);
    put_other_labels(host_labels, commits_);
}

Status Shipment::send(const ClickHouse& server) {
    RETURN_IF_ERROR(
        server.insert("iolens.stacks (id, seen, modules, build_ids, symbols, offsets, biases, "
                      "namesakes, in_kernel)",
                      std::exchange(stacks_, {}).bytes()));
    RETURN_IF_ERROR(server.insert(
        fmt::format("iolens.measures (minute, batch, event, table_name, value_unit, part, detail, "
                    "stack, events, total, largest, samples, bytes, errors, buckets, "
                    "bucket_counts, `{}`, label_names, label_values)",
                    fmt::join(label_columns(), "`, `")),
        std::exchange(measures_, {}).bytes()));
    return server.insert(
        "iolens.shipments (minute, batch, start_ns, end_ns, resolution_ns, span_starts, span_ends, "
        "host, kernel, label_names, label_values)",
        std::exchange(commits_, {}).bytes());
}

StatusOr<std::set<Time>> shipped_starts(const ClickHouse& server, const std::string& host,
                                        Time since) {
    std::set<Time> starts;
    RETURN_IF_ERROR(server.select(
        fmt::format("SELECT start_ns FROM iolens.shipments WHERE host = {} AND {}", sql_text(host),
                    minutes_in({since - absl::Minutes(1), absl::InfiniteFuture()})),
        [&](RowReader& row) {
            int64_t start = 0;
            row.get(start);
            starts.insert(absl::FromUnixNanos(start));
        }));
    return starts;
}

}  // namespace iolens
