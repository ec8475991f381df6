#include "lib/profile/profile.h"

#include <algorithm>

namespace iolens {

void Measure::merge(const Measure& other) {
    count += other.count;
    sum += other.sum;
    max = std::max(max, other.max);
    samples += other.samples;
    bytes += other.bytes;
    errors += other.errors;
    time += other.time;
    unended += other.unended;
    histogram.merge(other.histogram);
}

bool Span::reaches_into(const Span& range) const {
    // A boundary is given as a round time, or as the milliseconds that a report printed.
    const bool round = range.start == absl::FromUnixSeconds(absl::ToUnixSeconds(range.start));
    const Duration lateness =
        std::min(round ? absl::Milliseconds(500) : absl::Milliseconds(1), length() / 4);
    return overlaps(range) && end - range.start >= lateness;
}

void Coverage::add_missing(Span span) {
    for (const Time edge : {span.start, span.end}) add({edge, edge});
}

void Coverage::add(Span span) {
    const auto first = std::ranges::lower_bound(spans, span.start, {}, &Span::end);
    const auto last = std::ranges::upper_bound(spans, span.end, {}, &Span::start);
    if (first != last)
        span = {std::min(span.start, first->start), std::max(span.end, std::prev(last)->end)};
    spans.insert(spans.erase(first, last), span);
}

void Coverage::merge(const Coverage& other) {
    for (const Span& span : other.spans) add(span);
    hosts.insert(other.hosts.begin(), other.hosts.end());
    resolution = std::max(resolution, other.resolution);
}

std::vector<Span> Coverage::gaps() const {
    std::vector<Span> gaps;
    for (size_t i = 1; i < spans.size(); ++i) gaps.push_back({spans[i - 1].end, spans[i].start});
    return gaps;
}

Names Coverage::host_names() const {
    Names names;
    for (const Host& host : hosts) names.insert(host.name);
    return names;
}

bool Coverage::is_part_time(Duration covered) const {
    Duration range;
    for (const Span& span : spans) range += span.length();
    return per_host(covered) < range * 0.95;
}

Table& Profile::add_table(const TableHeader& header) {
    const auto table = std::ranges::find_if(tables, [&](const Table& other) {
        return other.name == header.name && other.unit == header.unit;
    });
    if (table == tables.end()) return tables.emplace_back(Table{header});

    table->labels.insert(header.labels.begin(), header.labels.end());
    // Totals can answer only what they can answer in every part.
    std::erase_if(table->total_labels,
                  [&](const std::string& label) { return !header.total_labels.contains(label); });
    table->covered += header.covered;
    table->thinned += header.thinned;
    table->capped += header.capped;
    table->timed += header.timed;
    for (const auto& [host, time] : header.covered_by_host) table->covered_by_host[host] += time;
    for (const auto& [cause, count] : header.losses) table->losses[cause] += count;
    table->uncounted += header.uncounted;
    return *table;
}

void Profile::note_covered_by_host() {
    if (const Names hosts = coverage.host_names(); hosts.size() == 1)
        for (Table& table : tables) table.covered_by_host = {{*hosts.begin(), table.covered}};
}

const Table* Profile::find(std::string_view name) const {
    const auto table = std::ranges::find(tables, name, &Table::name);
    return table == tables.end() ? nullptr : &*table;
}

size_t Profile::row_count() const {
    size_t rows = 0;
    for (const Table& table : tables) rows += table.totals.size() + table.samples.size();
    return rows;
}

size_t Profile::bytes() const {
    size_t bytes = dictionary.bytes();
    for (const Table& table : tables) {
        for (const Rows* rows : {&table.totals, &table.samples}) {
            bytes += rows->capacity() * sizeof(Rows::value_type);
            for (const auto& [key, measure] : *rows)
                bytes += measure.histogram.buckets().capacity() * sizeof(Histogram::Bucket);
        }
    }
    return bytes;
}

}  // namespace iolens
