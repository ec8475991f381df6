// Asynchronous file I/O: native AIO and io_uring.
#include "daemon/sources/catalogue.h"
#include "skeletons/aio.h"
#include "skeletons/uring.h"

namespace iolens {
namespace {

constexpr const char* kOps[abi::FILE_OPS] = {"read", "write", "fsync", "fallocate"};

class AsyncSource : public Source {
  public:
    using Source::Source;

    void describe(const abi::series& series, RowLabels& labels) override {
        labels.emplace_back("op"_label, kOps[series.op]);
        if (tables().front().header.labels.contains("punted"_label))
            labels.emplace_back("punted"_label, series.detail ? "yes" : "no");
    }
};

StartedSource start_async(const SourceRequest& request, BpfObject object,
                          const std::vector<std::string>& programs, std::string detail) {
    std::vector<Hook> hooks;
    hooks.reserve(programs.size());
    for (const std::string& program : programs)
        hooks.push_back({.program = program, .meters = true});
    ASSIGN_OR_RETURN(Probe probe, Probe::start(std::move(object),
                                               {.stacks = request.settings.stack_limit() / 2,
                                                .series = 2 * abi::FILE_OPS,
                                                .queued_io = true},
                                               hooks));

    return std::make_unique<AsyncSource>(
        std::move(probe), std::vector{table_named(request.event())}, std::move(detail));
}

}  // namespace

StartedSource start_aio(const SourceRequest& request) {
    if (const Status& hooks = request.kernel.function_hooks(); !hooks.ok())
        return error(hooks.code(),
                     "{}; a blocking io_submit still shows in offcpu, as syscall=io_submit",
                     message(hooks));
    for (const char* function : {"aio_read", "aio_write"})
        if (!request.kernel.has_function(function))
            return error(Code::kUnimplemented, "the compiler has inlined {} in this kernel",
                         function);

    std::vector<std::string> programs = {"on_complete", "on_read", "on_write"};
    std::string detail = "every operation timed; stacks on a budget";
    if (request.kernel.has_function("aio_fsync"))
        programs.insert(programs.end(), {"on_fsync_done", "on_fsync_work", "on_fsync"});
    else
        detail += "; not fsync, which this kernel has inlined";
    ASSIGN_OR_RETURN(BpfObject object, request.open<abi::aio_bpf>());
    return start_async(request, std::move(object), programs, detail);
}

StartedSource start_uring(const SourceRequest& request) {
    if (!request.kernel.has_tracepoint("io_uring_complete"))
        return error(Code::kUnimplemented, "this kernel has no io_uring");
    // Only from then is the request among its arguments. Compilers spell a u64 differently.
    if (request.kernel.tracepoint_arguments("io_uring_complete").at(1).find("long") !=
        std::string::npos)
        return error(
            Code::kUnimplemented,
            "it takes Linux 5.19; until then io_uring's requests to disks still show in block");
    const char* submit =
        request.kernel.has_tracepoint("io_uring_submit_req") ? "on_submit_req" : "on_submit_sqe";
    ASSIGN_OR_RETURN(BpfObject object, request.open<abi::uring_bpf>());
    return start_async(request, std::move(object),
                       {"on_complete", "on_overflow", "on_punt", submit},
                       "every file operation timed; stacks on a budget");
}

}  // namespace iolens
