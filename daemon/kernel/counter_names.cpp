#include "daemon/kernel/counter_names.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <perfmon/pfmlib.h>

namespace iolens {
namespace {

/// pfm_perf_encode_arg_t, whose header redefines all of <linux/perf_event.h>.
struct EncodeRequest {
    perf_event_attr* attributes;
    char** full_name;
    size_t size;
    int index, cpu, flags, padding;
};

void initialize() {
    [[maybe_unused]] static const int once = pfm_initialize();
}

std::vector<std::string> event_names(bool present) {
    initialize();
    std::vector<std::string> names;
    for (int pmu = PFM_PMU_NONE; pmu < PFM_PMU_MAX; ++pmu) {
        pfm_pmu_info_t unit{.size = sizeof unit};
        if (pfm_get_pmu_info(static_cast<pfm_pmu_t>(pmu), &unit) != PFM_SUCCESS ||
            unit.is_present != present)
            continue;
        for (int id = unit.first_event; id != -1; id = pfm_get_event_next(id)) {
            pfm_event_info_t event{.size = sizeof event};
            if (pfm_get_event_info(id, PFM_OS_NONE, &event) == PFM_SUCCESS)
                names.push_back(absl::AsciiStrToLower(event.name));
        }
    }
    return names;
}

}  // namespace

StatusOr<perf_event_attr> encode_counter(const std::string& name) {
    initialize();
    perf_event_attr attributes{.size = sizeof attributes};
    EncodeRequest request{.attributes = &attributes, .size = sizeof request};
    const int result = pfm_get_os_event_encoding(name.c_str(), PFM_PLM0 | PFM_PLM3 | PFM_PLMH,
                                                 PFM_OS_PERF_EVENT, &request);
    if (result == PFM_SUCCESS && attributes.type != PERF_TYPE_TRACEPOINT) return attributes;
    if (result != PFM_SUCCESS && result != PFM_ERR_NOTFOUND)
        return error(Code::kInvalidArgument, "libpfm4 knows the event, but reports: {}",
                     pfm_strerror(result));

    const std::string event = name.substr(0, name.find_first_of(".:"));
    for (const std::string& other : event_names(false))
        if (absl::EqualsIgnoreCase(event, other))
            return error(Code::kUnimplemented,
                         "other CPUs have that event, but this one does not, or the hypervisor "
                         "hides its PMU");
    return absl::NotFoundError("");
}

std::vector<std::string> counter_names() {
    return event_names(true);
}

}  // namespace iolens
