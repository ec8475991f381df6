// The calls of Service that are about alerts.
#include "daemon/config/config_file.h"
#include "daemon/rpc/service.h"

namespace iolens {

grpc::Status Service::ListAlerts(Context* context, const v1::ListAlertsRequest* request,
                                 AlertWriter* writer) {
    return admit(*context, [&]() -> Status {
        ASSIGN_OR_RETURN(
            const Span span,
            resolve_span(request->since_ns(), request->until_ns() ? request->until_ns() : INT64_MAX,
                         absl::InfiniteDuration()));
        context->AddInitialMetadata("iolens-listing", "1");
        writer->SendInitialMetadata();
        uint64_t revision = 0;
        for (Duration patience; !context->IsCancelled(); patience = absl::Milliseconds(500)) {
            for (const AlertLog::Change& change : backend_.alerts.after(revision, patience)) {
                revision = change.revision;
                if (span_of(change.alert).overlaps(span)) writer->Write(change.alert);
            }
            if (!request->follow()) break;
            if (backend_.timeline.closed()) return error(Code::kUnavailable, "it is stopping");
        }
        return {};
    });
}

grpc::Status Service::ReplayAlerts(Context* context, const v1::ReplayRequest* request,
                                   AlertWriter* writer) {
    return admit(*context, [&]() -> Status {
        ASSIGN_OR_RETURN(const Span span,
                         resolve_span(request->since_ns(), request->until_ns(), absl::Hours(24)));
        const auto place = replays_.take();
        if (!place)
            return error(Code::kResourceExhausted,
                         "another replay is running, and the limit is one: try again");
        std::vector<Rule> rules = backend_.options.get().options.rules;
        if (!request->rules_name().empty()) {
            ASSIGN_OR_RETURN(rules, parse_rules(request->rules(), request->rules_name()));
            for (const Rule& rule : rules)
                RETURN_IF_ERROR(in_context(rule.name, check_running({.events = {rule.event}})));
        }
        ASSIGN_OR_RETURN(const std::vector<Alert> alerts,
                         replay(rules, archive_, span, [&] { return !context->IsCancelled(); }));
        for (const Alert& alert : alerts) writer->Write(alert);
        return {};
    });
}

grpc::Status Service::GetLockBaselines(Context* context, const v1::LockBaselinesRequest*,
                                       v1::LockBaselines* answer) {
    return admit(*context, [&] {
        const Monitor::LockBaselines baselines = backend_.monitor.lock_baselines();
        answer->set_host(backend_.collector.host().name);
        answer->set_ready(baselines.otherwise.has_value());
        answer->mutable_by_class()->insert(baselines.by_class.begin(), baselines.by_class.end());
        return Status();
    });
}

}  // namespace iolens
