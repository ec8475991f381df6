// The calls of DaemonClient that are about alerts.
#include "cli/source/connection.h"

namespace iolens {
namespace {

Status read_alerts(const DaemonClient::Connection& connection, grpc::ClientContext& context,
                   grpc::ClientReader<v1::Alert>& stream, const TakeAlert& take) {
    Status status;
    for (v1::Alert alert; status.ok() && stream.Read(&alert);) status = take(alert);
    if (!status.ok()) context.TryCancel();
    const grpc::Status ending = stream.Finish();
    if (ending.error_code() == grpc::StatusCode::UNIMPLEMENTED)
        return error(Code::kUnimplemented, "iolensd at {} is from before alerts: upgrade it",
                     connection.address);
    return status.ok() ? connection.explain(ending) : status;
}

}  // namespace

Status DaemonClient::alerts(TimeRange range, const std::function<void()>& connected,
                            const TakeAlert& take) const {
    v1::ListAlertsRequest request;
    request.set_since_ns(range.since);
    request.set_until_ns(range.until);
    request.set_follow(connected != nullptr);
    grpc::ClientContext context;
    const auto stream = connection_->stub->ListAlerts(&context, request);
    stream->WaitForInitialMetadata();
    if (connected && context.GetServerInitialMetadata().contains("iolens-listing")) connected();
    return read_alerts(*connection_, context, *stream, take);
}

Status DaemonClient::replay(TimeRange range, const std::string& rules, const std::string& name,
                            const TakeAlert& take) const {
    v1::ReplayRequest request;
    request.set_since_ns(range.since);
    request.set_until_ns(range.until);
    request.set_rules(rules);
    request.set_rules_name(name);
    grpc::ClientContext context;
    return read_alerts(*connection_, context, *connection_->stub->ReplayAlerts(&context, request),
                       take);
}

StatusOr<LockBaselines> DaemonClient::lock_baselines() const {
    grpc::ClientContext context;
    v1::LockBaselines answer;
    RETURN_IF_ERROR(
        connection_->explain(connection_->stub->GetLockBaselines(&context, {}, &answer)));
    return LockBaselines{
        answer.host(), answer.ready(), {answer.by_class().begin(), answer.by_class().end()}};
}

}  // namespace iolens
