#include "iolens/v1/pprof.pb.h"
#include "lib/base/compress.h"
#include "lib/formats/formats.h"
#include "lib/formats/pprof_names.h"
#include "lib/profile/fold.h"

namespace iolens {
namespace {

struct PprofSample {
    std::span<const FrameId> stack;
    LabelSet labels;
    uint64_t count = 0, sum = 0, time = 0;

    void add(uint64_t more_count, uint64_t more_sum, uint64_t more_time) {
        count += more_count;
        sum += more_sum;
        time += more_time;
    }
};

/// Rows that differ only in labels that are left out become one. The heaviest come first.
std::vector<PprofSample> gather(const Samples& samples, const std::optional<Names>& wanted) {
    const Dictionary& dictionary = samples.dictionary;
    std::vector<PprofSample> gathered;
    absl::flat_hash_map<std::pair<StackId, LabelSet>, size_t> places;
    for (const Samples::Row& row : samples.rows) {
        LabelSet labels;
        for (const auto& label : dictionary.label_sets[row.key.labels])
            if (!wanted || wanted->contains(dictionary.strings[label.first]))
                labels.push_back(label);
        const auto [place, fresh] = places.try_emplace({row.key.stack, labels}, gathered.size());
        if (fresh) gathered.push_back({samples.stack(row), std::move(labels)});
        gathered[place->second].add(row.measure->samples, row.measure->sum, row.measure->time);
    }
    std::ranges::sort(gathered, std::greater{}, &PprofSample::sum);
    return gathered;
}

class PprofWriter {
  public:
    explicit PprofWriter(const Samples& samples)
        : samples_(samples),
          dictionary_(samples.dictionary),
          locations_(dictionary_.frames.size()) {}

    /// Not compressed.
    std::string write(std::span<const PprofSample> all, size_t most) {
        const size_t kept = all.size() <= most ? all.size() : most - 1;
        PprofSample rest;
        for (const PprofSample& sample : all.subspan(kept))
            rest.add(sample.count, sample.sum, sample.time);
        describe(all);
        for (const PprofSample& sample : all.first(kept)) {
            pprof::Sample& added = add_sample(sample);
            for (const FrameId frame : sample.stack) added.add_locations(location(frame));
            if (sample.stack.empty())
                added.add_locations(location(FrameId{}));  // or pprof leaves it out
        }
        if (kept < all.size()) add_sample(rest).add_locations(location_of_the_rest());
        for (const std::string* string : strings_.values()) out_.add_strings(*string);
        return out_.SerializeAsString();
    }

  private:
    int64_t text(const std::string& string) { return index(strings_.intern(string)); }
    bool is_counted() const { return samples_.table.name != "samples"; }
    bool is_timed() const { return samples_.table.timed > Duration(); }

    void describe(std::span<const PprofSample> all) {
        const TableHeader& table = samples_.table;
        std::string unit =
            table.scale == 1 ? table.unit : fmt::format("{}/{}", table.unit, table.scale);
        for (const auto& [ours, theirs] : kPprofUnits)
            if (unit == ours) unit = theirs;
        if (is_counted()) add_type("samples", "count");
        add_type(table.name, unit);
        // What one sample stands for, on average.
        *out_.mutable_period_type() = *out_.sample_types().rbegin();
        PprofSample total;
        for (const PprofSample& sample : all) total.add(sample.count, sample.sum, sample.time);
        out_.set_period(static_cast<int64_t>(total.count ? total.sum / total.count : 1));
        if (is_timed()) {
            add_type("time", "nanoseconds");
            out_.set_default_sample_type(text(table.name));
        }
        out_.set_duration_nanos(
            absl::ToInt64Nanoseconds(samples_.coverage.per_host(table.covered)));
        if (!samples_.coverage.spans.empty())
            out_.set_time_nanos(absl::ToUnixNanos(samples_.coverage.extent().start));
    }

    pprof::Sample& add_sample(const PprofSample& sample) {
        pprof::Sample& added = *out_.add_samples();
        if (is_counted()) added.add_values(static_cast<int64_t>(sample.count));
        added.add_values(static_cast<int64_t>(sample.sum));
        if (is_timed()) added.add_values(static_cast<int64_t>(sample.time));
        for (const auto& [key, value] : sample.labels) {
            pprof::Label& label = *added.add_labels();
            label.set_key(text(dictionary_.strings[key]));
            label.set_text(text(dictionary_.strings[value]));
        }
        return added;
    }

    uint64_t location_of_the_rest() {
        pprof::Function& function = *out_.add_functions();
        function.set_id(out_.functions_size());
        function.set_name(text(std::string(kOther)));
        pprof::Location& location = *out_.add_locations();
        location.set_id(out_.locations_size());
        location.set_mapping(mapping({}));
        location.add_lines()->set_function(function.id());
        return location.id();
    }

    void add_type(const std::string& name, const std::string& unit) {
        pprof::ValueType& type = *out_.add_sample_types();
        type.set_type(text(name));
        type.set_unit(text(unit));
    }

    uint64_t location(FrameId id) {
        uint64_t& known = locations_[index(id)];
        if (known) return known;
        const Frame& frame = dictionary_.frames[id];
        pprof::Location& location = *out_.add_locations();
        location.set_id(known = out_.locations_size());
        location.set_address(frame.offset);
        location.set_mapping(mapping(frame));

        const std::string name = symbol_name(dictionary_, frame);
        uint64_t& function = functions_[{name, frame.module, frame.namesake}];
        if (!function) {
            pprof::Function& added = *out_.add_functions();
            added.set_id(function = out_.functions_size());
            added.set_name(text(name));
        }
        location.add_lines()->set_function(function);
        return known;
    }

    uint64_t mapping(const Frame& frame) {
        uint64_t& known = mappings_[{frame.module, frame.build_id, frame.kernel}];
        if (known) return known;
        pprof::Mapping& mapping = *out_.add_mappings();
        mapping.set_id(known = out_.mappings_size());
        mapping.set_file(text(dictionary_.strings[frame.module]));
        mapping.set_build_id(
            text(frame.kernel ? std::string(kKernelBuildId) : dictionary_.strings[frame.build_id]));
        mapping.set_has_functions(true);
        return known;
    }

    const Samples& samples_;
    const Dictionary& dictionary_;
    pprof::Profile out_;
    Interner<StringId, std::string> strings_;
    std::vector<uint64_t> locations_;
    absl::flat_hash_map<std::tuple<std::string, StringId, uint32_t>, uint64_t> functions_;
    absl::flat_hash_map<std::tuple<StringId, StringId, bool>, uint64_t> mappings_;
};

}  // namespace

std::string write_pprof(const Samples& samples, const PprofShape& shape) {
    const std::vector<PprofSample> gathered = gather(samples, shape.labels);
    for (size_t most = std::min(shape.most_samples, gathered.size());; most = most * 3 / 4) {
        const std::string bytes = PprofWriter(samples).write(gathered, most);
        if (bytes.size() <= shape.most_bytes || most <= 1) return gzip(bytes);
    }
}

}  // namespace iolens
