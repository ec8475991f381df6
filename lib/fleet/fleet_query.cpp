#include "lib/fleet/fleet_query.h"

#include "iolens/v1/profile.pb.h"
#include "lib/base/text.h"
#include "lib/fleet/fleet_sql.h"
#include "lib/fleet/row_binary.h"
#include "lib/fleet/schema.h"
#include "lib/profile/codec.h"

namespace iolens {
namespace {

constexpr size_t kMostRows = 2'000'000;
constexpr size_t kStacksPerQuery = 10'000;  // within the default max_query_size

/// A step, and a host if the query is by host.
using PieceKey = std::pair<uint64_t, std::string>;
using TableKey = std::pair<std::string, std::string>;

/// One of the profiles of an answer, before its stacks have been fetched.
struct Piece {
    struct Row {
        Part part;
        uint64_t stack;
        LabelSetId labels;
        Measure measure;
    };
    struct Contents {
        uint64_t place = 0;  // among the tables
        Losses losses;
        std::vector<Row> rows;
        double sum = 0;
    };

    Profile headers;
    std::map<TableKey, Contents> tables;
};

class Answer {
  public:
    Answer(const ClickHouse& server, const FleetQuery& query) : server_(server), query_(query) {}

    Status fetch_spans();
    Status fetch_measures(bool with_samples);
    Status fetch_stacks();

    bool empty() const { return spans_.empty(); }
    bool needs_samples() const;
    std::vector<Profile> assemble();

  private:
    Status take_measure(RowReader& row);

    const ClickHouse& server_;
    const FleetQuery& query_;
    const std::vector<std::string> labels_ = kept_labels(query_);
    Span minutes_{absl::InfiniteFuture(), absl::InfinitePast()};
    std::map<PieceKey, Coverage> spans_;
    std::map<PieceKey, Piece> pieces_;
    absl::flat_hash_map<uint64_t, StackId> stacks_;
    Profile shared_;  // whose dictionary all pieces use
};

Status Answer::fetch_spans() {
    std::map<std::pair<Time, std::string>, Coverage> by_minute;
    RETURN_IF_ERROR(server_.select(spans_sql(query_), [&](RowReader& row) {
        uint32_t seconds = 0;
        std::string host;
        int64_t start = 0, end = 0, resolution = 0;
        row.get(seconds);
        if (query_.by_host) row.get(host);
        row.get(start, end, resolution);
        by_minute[{absl::FromUnixSeconds(seconds), host}].merge(
            {{{absl::FromUnixNanos(start), absl::FromUnixNanos(end)}},
             {},
             absl::Nanoseconds(resolution)});
    }));
    if (!by_minute.empty())
        minutes_ = {by_minute.begin()->first.first, by_minute.rbegin()->first.first};
    for (const auto& [key, coverage] : by_minute)
        spans_[{step_of(key.first, minutes_, query_.steps), key.second}].merge(coverage);
    return {};
}

Status add_header(const std::string& described, const Measure& measure, Profile& headers) {
    v1::Profile message;
    Decoder decoder;
    if (!message.ParseFromString(described) || !decoder.add_part(message).ok() ||
        decoder.profile.tables.size() != 1)
        return error(Code::kDataLoss, "the fleet store has a damaged header");
    Table& table = decoder.profile.tables.front();
    table.covered = absl::Nanoseconds(measure.sum);
    table.uncounted = measure.count;
    table.thinned = absl::Nanoseconds(measure.samples);
    table.capped = absl::Nanoseconds(measure.bytes);
    table.timed = absl::Nanoseconds(measure.errors);
    decoder.profile.note_covered_by_host();
    headers.coverage.merge(decoder.profile.coverage);
    headers.add_table(table);
    return {};
}

Status Answer::take_measure(RowReader& row) {
    PieceKey key;
    TableKey table;
    Part part{};
    std::string detail;
    uint64_t stack = 0;
    if (query_.steps > 1) row.get(key.first);
    row.get(table.first, table.second, part, detail, stack);

    Labels labels;
    for (const std::string& name : labels_) {
        row.get(labels.emplace_back(name, "").second);
        if (query_.by_host && name == "host"_label) key.second = labels.back().second;
    }
    std::vector<std::string> names, values;
    if (query_.selection.keys.empty()) row.get(names, values);
    for (size_t i = 0; i < std::min(names.size(), values.size()); ++i)
        labels.emplace_back(names[i], values[i]);

    Measure measure;
    std::vector<uint16_t> buckets;
    std::vector<uint64_t> counts;
    double sum = 0;
    row.get(measure.count, measure.sum, measure.max, measure.samples, measure.bytes, measure.errors,
            buckets, counts, sum);
    for (size_t i = 0; i < std::min(buckets.size(), counts.size()); ++i) {
        if (buckets[i] < Histogram::kBuckets) measure.histogram.add(buckets[i], counts[i]);
        if (buckets[i] == kUnendedBucket) measure.unended = static_cast<int64_t>(counts[i]);
    }

    if (!row.whole() || !spans_.contains(key)) return {};  // shipped since the spans were read
    Piece& piece = pieces_[key];
    Piece::Contents& contents = piece.tables[table];
    if (part == Part::kHeader) {
        contents.place = std::max(contents.place, measure.max);
        return add_header(detail, measure, piece.headers);
    }
    if (part == Part::kLoss) {
        contents.losses[detail] += measure.count;
        return {};
    }
    if (table.second == "cycles") measure.time = std::exchange(measure.bytes, 0);
    contents.sum += sum;
    if (contents.sum >= 0x1p64)
        return error(Code::kOutOfRange,
                     "{} adds up to more than 64 bits hold: ask for a shorter time or fewer hosts",
                     table.first);
    contents.rows.push_back({part, stack, shared_.dictionary.intern(labels), std::move(measure)});
    if (stack) stacks_.try_emplace(stack);
    return {};
}

Status Answer::fetch_measures(bool with_samples) {
    pieces_.clear();
    size_t rows = 0;
    Status status;
    RETURN_IF_ERROR(server_.select(measures_sql(query_, minutes_, with_samples, kMostRows + 1),
                                   [&](RowReader& row) {
                                       ++rows;
                                       status.Update(take_measure(row));
                                   }));
    if (rows > kMostRows)
        return error(
            Code::kResourceExhausted,
            "the answer has more than the limit of {} rows: narrow it with -e, --where or --since",
            kMostRows);
    // A host without a static label has none in any row, so totals can answer for it too.
    for (auto& [key, piece] : pieces_)
        for (Table& table : piece.headers.tables)
            for (const std::string& label : table.labels)
                if (is_host_label(label, query_.static_labels) && !table.total_labels.empty())
                    table.total_labels.insert(label);
    return status;
}

bool Answer::needs_samples() const {
    return std::ranges::any_of(pieces_ | std::views::values, [&](const Piece& piece) {
        return std::ranges::any_of(piece.headers.tables, [&](const Table& table) {
            // Tables that come with an event are read only by views that name no keys.
            const std::vector<std::string>& asked = query_.selection.events;
            return (asked.empty() || std::ranges::count(asked, table.name)) &&
                   query_.selection.needs_samples(table);
        });
    });
}

Status Answer::fetch_stacks() {
    Dictionary& dictionary = shared_.dictionary;
    const auto take = [&](RowReader& row) {
        uint64_t id = 0;
        std::vector<std::string> modules, build_ids, symbols;
        std::vector<uint64_t> offsets, biases;
        std::vector<uint32_t> namesakes;
        std::vector<uint8_t> in_kernel;
        row.get(id, modules, build_ids, symbols, offsets, biases, namesakes, in_kernel);
        Stack stack(std::min({modules.size(), build_ids.size(), symbols.size(), offsets.size(),
                              biases.size(), namesakes.size(), in_kernel.size()}));
        for (size_t i = 0; i < stack.size(); ++i)
            stack[i] = dictionary.frames.intern(
                {dictionary.intern(modules[i]), dictionary.intern(build_ids[i]), offsets[i],
                 dictionary.intern(symbols[i]), namesakes[i], in_kernel[i] != 0, biases[i]});
        stacks_[id] = dictionary.stacks.intern(std::move(stack));
    };
    const StringId missing = dictionary.intern("[not in the store]");
    std::vector<uint64_t> ids;
    for (auto& [id, stack] : stacks_) {
        ids.push_back(id);
        stack = dictionary.stacks.intern(
            {dictionary.frames.intern({.module = missing, .symbol = missing})});
    }
    std::ranges::sort(ids);  // so that each query reads its own part of the table
    for (size_t done = 0; done < ids.size(); done += kStacksPerQuery)
        RETURN_IF_ERROR(server_.select(
            stacks_sql(std::span(ids).subspan(done, std::min(kStacksPerQuery, ids.size() - done))),
            take));
    return {};
}

std::vector<Profile> Answer::assemble() {
    std::vector<Profile> profiles;
    for (auto& [key, piece] : pieces_) {
        shared_.coverage = spans_[key];
        shared_.coverage.hosts = std::move(piece.headers.coverage.hosts);
        shared_.tables = std::move(piece.headers.tables);
        const auto contents_of = [&tables = piece.tables](const Table& table) -> Piece::Contents& {
            return tables[{table.name, table.unit}];
        };
        std::ranges::sort(shared_.tables, {}, [&](const Table& table) {
            return std::pair(contents_of(table).place, table.name);
        });
        for (Table& table : shared_.tables) {
            table.losses = contents_of(table).losses;
            for (const Piece::Row& row : std::exchange(contents_of(table).rows, {}))
                (row.part == Part::kTotal ? table.totals
                                          : table.samples)[{stacks_[row.stack], row.labels}]
                    .merge(row.measure);
        }
        merge_selected(profiles.emplace_back(), shared_, query_.selection);
    }
    if (profiles.empty()) profiles.emplace_back();
    return profiles;
}

Status nothing_shipped(const FleetQuery& query) {
    std::vector<std::string> choice;
    std::string hint = "; a minute is shipped once it has ended";
    for (const auto& [label, value] : on_hosts(query.selection.where, query.static_labels)) {
        choice.push_back(fmt::format(" with {}={}", label, value));
        if (!has_column(label) && !may_be_either(label))
            hint = fmt::format("; '{}' is not built in, so it is taken for a static label{}", label,
                               suggest(label, label_columns()));
    }
    return error(Code::kNotFound, "no host{} has shipped anything of that time{}",
                 fmt::join(choice, " and"), hint);
}

}  // namespace

StatusOr<Names> find_static_labels(const ClickHouse& server, const Selection& selection,
                                   Span span) {
    Names asked(selection.keys.begin(), selection.keys.end()), found;
    for (const Condition& condition : selection.where) asked.insert(condition.label);
    std::erase_if(asked, std::not_fn(may_be_either));
    if (asked.empty()) return found;
    RETURN_IF_ERROR(server.select(static_labels_sql(asked, span), [&](RowReader& row) {
        Condition label;
        row.get(label.label, label.value);
        if (allows(selection.where, label.label, label.value)) found.insert(label.label);
    }));
    return found;
}

StatusOr<std::vector<Profile>> query_fleet(const ClickHouse& server, const FleetQuery& query) {
    const Selection& selection = query.selection;
    Answer answer(server, query);
    RETURN_IF_ERROR(answer.fetch_spans());
    if (answer.empty()) return nothing_shipped(query);
    // Totals are few, and only their headers tell whether they will do.
    const bool totals_may_do =
        !selection.keys.empty() && std::ranges::none_of(selection.keys, is_frame_key);
    if (totals_may_do) RETURN_IF_ERROR(answer.fetch_measures(false));
    if (!totals_may_do || answer.needs_samples()) RETURN_IF_ERROR(answer.fetch_measures(true));
    RETURN_IF_ERROR(answer.fetch_stacks());
    std::vector<Profile> profiles = answer.assemble();
    if (profiles.front().tables.empty() && selection.events.size() == 1)
        return error(Code::kNotFound, "no host measured an event '{}' in that time",
                     selection.events.front());
    return profiles;
}

StatusOr<std::vector<FleetHost>> list_fleet(const ClickHouse& server, Time since) {
    std::vector<FleetHost> hosts;
    RETURN_IF_ERROR(
        server.select(fmt::format("SELECT host, argMax(kernel, end_ns), max(end_ns) FROM "
                                  "iolens.shipments WHERE {} GROUP BY host ORDER BY host",
                                  minutes_in({since, absl::InfiniteFuture()})),
                      [&](RowReader& row) {
                          FleetHost& one = hosts.emplace_back();
                          int64_t end = 0;
                          row.get(one.host.name, one.host.kernel, end);
                          one.shipped_until = absl::FromUnixNanos(end);
                      }));
    return hosts;
}

}  // namespace iolens
