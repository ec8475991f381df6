#include "iolens/v1/pprof.pb.h"
#include "lib/formats/pasted_table.h"
#include "lib/formats/pprof_names.h"

namespace iolens {
namespace {

Status damaged(const std::string& what) {
    return error(Code::kDataLoss, "it is a damaged pprof file: {}", what);
}

class PprofReader {
  public:
    explicit PprofReader(const pprof::Profile& in) : in_(in) {}

    StatusOr<Imported> read() {
        if (std::cmp_greater(in_.sample_types_size(), kMostEvents))
            return damaged("it has too many sample types");
        add_tables();
        RETURN_IF_ERROR(read_locations());
        for (const pprof::Sample& sample : in_.samples()) {
            RETURN_IF_ERROR(add_sample(sample));
            // A few bytes can stand for thousands of inlined frames.
            if (result_.profile.dictionary.bytes() > kLargestInput)
                return error(Code::kOutOfRange, "its stacks take more than the limit of {} MiB",
                             kLargestInput >> 20);
        }
        if (!valid_) return damaged("a string is out of range");

        // The first table is the default, and pprof's is the last unless it names one.
        std::vector<Table>& tables = result_.profile.tables;
        const auto named = std::ranges::find(tables, text(in_.default_sample_type()), &Table::name);
        const auto first = named == tables.end() ? tables.end() - 1 : named;
        std::rotate(tables.begin(), first, first + 1);
        for (Table& table : tables) table.labels = labels_;
        return std::move(result_);
    }

  private:
    const std::string& text(int64_t index) {
        valid_ &= index >= 0 && index < in_.strings_size();
        return in_.strings(valid_ ? static_cast<int>(index) : 0);
    }

    void add_tables() {
        for (const pprof::ValueType& type : in_.sample_types()) {
            std::string_view unit = text(type.unit());
            for (const auto& [ours, theirs] : kPprofUnits)
                if (unit == theirs) unit = ours;
            if (text(type.type()) == "samples")
                counts_ = static_cast<int>(result_.profile.tables.size());
            add_numbered_table(
                result_.profile,
                {.name = text(type.type()),
                 .unit = std::string(unit),
                 .covered = absl::Nanoseconds(std::max<int64_t>(in_.duration_nanos(), 0))});
        }
    }

    Status read_locations() {
        Dictionary& dictionary = result_.profile.dictionary;
        absl::flat_hash_map<uint64_t, const pprof::Mapping*> mappings{
            {0, &pprof::Mapping::default_instance()}};
        for (const pprof::Mapping& mapping : in_.mappings()) mappings[mapping.id()] = &mapping;
        absl::flat_hash_map<uint64_t, StringId> functions;
        for (const pprof::Function& function : in_.functions())
            functions[function.id()] = dictionary.intern(text(function.name()));

        absl::flat_hash_map<std::pair<StringId, StringId>, std::map<uint64_t, uint32_t>> namesakes;
        for (const pprof::Location& location : in_.locations()) {
            if (!mappings.contains(location.mapping())) return damaged("a location has no mapping");
            const pprof::Mapping& mapping = *mappings[location.mapping()];
            const std::string& file = text(mapping.file());
            Frame frame{dictionary.intern(file), dictionary.intern(text(mapping.build_id())),
                        location.address() - mapping.memory_start() + mapping.file_offset()};
            frame.kernel = file.starts_with("[kernel") ||
                           text(mapping.build_id()) == kKernelBuildId ||
                           location.address() >> 60 == 0xf;
            if (frame.kernel) frame.build_id = {};
            Stack& frames = locations_[location.id()];
            if (location.lines().empty()) frames.push_back(dictionary.frames.intern(frame));
            for (const pprof::Line& line : location.lines()) {
                if (!functions.contains(line.function()))
                    return damaged("a location has no function");
                frame.symbol = functions[line.function()];
                auto& known = namesakes[{frame.module, frame.symbol}];
                frame.namesake = known.try_emplace(line.function(), known.size()).first->second;
                frames.push_back(dictionary.frames.intern(frame));
            }
        }
        return {};
    }

    Status add_sample(const pprof::Sample& sample) {
        Profile& profile = result_.profile;
        Stack stack;
        for (const uint64_t id : sample.locations()) {
            const auto frames = locations_.find(id);
            if (frames == locations_.end()) return damaged("a sample has no location");
            stack.insert(stack.end(), frames->second.begin(), frames->second.end());
            if (stack.size() > kDeepestStack)
                return error(Code::kDataLoss, "a stack is deeper than the limit of {} frames",
                             kDeepestStack);
        }
        Labels labels;
        for (const pprof::Label& label : sample.labels()) {
            if (!label.text()) continue;
            labels.emplace_back(text(label.key()), text(label.text()));
            labels_.insert(text(label.key()));
        }
        if (sample.values_size() != in_.sample_types_size())
            return damaged("a sample has the wrong number of values");
        const RowKey key{profile.dictionary.stacks.intern(std::move(stack)),
                         profile.dictionary.intern(labels)};
        for (int i = 0; i < sample.values_size(); ++i) {
            if (sample.values(i) < 0)
                return error(
                    Code::kDataLoss,
                    "it is a pprof diff, with negative values: give iolens diff the two profiles");
            if (__builtin_add_overflow(total_, sample.values(i), &total_))
                return damaged("a value is too large");
            const uint64_t count = counts_ < 0 ? 0 : sample.values(counts_);
            if (sample.values(i))
                profile.tables[i].samples[key].merge(
                    {.count = count,
                     .sum = static_cast<uint64_t>(sample.values(i)),
                     .samples = count});
        }
        return {};
    }

    const pprof::Profile& in_;
    Imported result_;
    absl::flat_hash_map<uint64_t, Stack> locations_;
    Names labels_;
    int counts_ = -1;  // the value that counts samples
    uint64_t total_ = 0;
    bool valid_ = true;
};

}  // namespace

StatusOr<Imported> read_pprof(std::string_view bytes) {
    google::protobuf::Arena arena;
    pprof::Profile& in = *google::protobuf::Arena::CreateMessage<pprof::Profile>(&arena);
    if (!in.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())) ||
        in.sample_types().empty() || in.strings().empty() || !in.strings(0).empty())
        return error(Code::kDataLoss,
                     "it is not a profile, or is cut short: it is binary, but no recording, "
                     "perf.data or pprof");
    return PprofReader(in).read();
}

}  // namespace iolens
