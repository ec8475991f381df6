#include "daemon/collect/skeletons.h"
#include "daemon/collect/source.h"
#include "lib/base/file.h"

namespace iolens {
namespace {

/// enum req_op. The zone operations are one: their numbers differ between kernels.
std::string op_name(uint16_t op) {
    switch (op) {
        case 0:
            return "read";
        case 1:
            return "write";
        case 2:
            return "flush";
        case 3:
            return "discard";
        case 5:
            return "secure_erase";
        case 9:
            return "write_zeroes";
        case 34:
        case 35:
            return "passthrough";
        default:
            return "zone";
    }
}

class BlockSource : public Source {
  public:
    explicit BlockSource(Probe probe)
        : Source(std::move(probe), {{"block", "block", "ns", {"device", "op"}, true, true}}) {}

    std::string detail(const std::string&) const override {
        return "every request counted; stacks on a budget";
    }

    void update(Harvest& harvest) override {
        // A sample can land in the generation after its meter's.
        earlier_names_ = std::exchange(names_, {});
        for (const abi::meter& meter : harvest.meters)
            names_[meter.series.subject] = meter.subject_name;
    }

    void describe(const abi::series& series, Labels& labels) override {
        const auto name = names_.find(series.subject);
        labels.emplace_back("device",
                            name != names_.end() ? name->second : earlier_names_[series.subject]);
        labels.emplace_back("op", op_name(series.op));
    }

  private:
    absl::flat_hash_map<uint64_t, std::string> names_, earlier_names_;
};

}  // namespace

StartedSource start_block(const SourceRequest& request) {
    ASSIGN_OR_RETURN(BpfObject object, BpfObject::open<abi::block_bpf>());
    // The flags were macros, with these values, until they became an enum in Linux 6.11.
    object.set_constants(
        ".rodata.settings",
        abi::block_settings{
            .rqf_flush_seq = 1U << request.kernel.enumerator("__RQF_FLUSH_SEQ").value_or(4),
            .rqf_io_stat = 1U << request.kernel.enumerator("__RQF_IO_STAT").value_or(13),
        });
    const auto disks = static_cast<uint32_t>(list_directory("/sys/block").size());
    const abi::limits limits =
        Probe::limits_for(request.settings.stack_limit(), std::max(64U, 2 * disks));
    ASSIGN_OR_RETURN(Probe probe, Probe::start(std::move(object), limits,
                                               {{.program = "on_complete", .meters = true},
                                                {.program = "on_merge"},
                                                {.program = "on_request"}}));
    return std::make_unique<BlockSource>(std::move(probe));
}

}  // namespace iolens
