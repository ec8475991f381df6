// The first byte picks a reader, so that none depends on being recognised. What it accepts is
// reported on and written out again.
#include "lib/diagnose/diagnose.h"
#include "lib/formats/formats.h"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    using namespace iolens;
    constexpr std::array kReaders = {
        read_any,   read_folded,    read_perf_script,   read_perf_report, read_opreport,
        read_pprof, read_perf_lock, read_kernel_stacks, read_bcc,         read_bpftrace};
    if (size == 0) return 0;
    const StatusOr<Imported> file =
        kReaders[data[0] % kReaders.size()]({reinterpret_cast<const char*>(data) + 1, size - 1});
    if (!file.ok()) return 0;
    const ReportSpec spec{.keys = {"layer", "symbol"}};
    make_report(file->profile, spec).IgnoreError();
    make_report(file->profile, {.keys = keys_with_values(file->profile, "", ReportSpec().keys)})
        .IgnoreError();
    if (!file->is_recording) diagnose({&file->profile, 1}, {}, {}).IgnoreError();
    if (const StatusOr<Samples> samples = select_samples(file->profile, spec); samples.ok())
        write_folded(*samples);
    return 0;
}
