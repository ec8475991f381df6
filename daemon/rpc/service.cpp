#include "daemon/rpc/service.h"

#include <atomic>

#include <fmt/ranges.h>

#include "lib/profile/codec.h"
#include "lib/profile/merge.h"

namespace iolens {
namespace {

constexpr size_t kPartBytes = 2 << 20;
constexpr uint32_t kMaxSteps = 1000;
constexpr Duration kDefaultRange = absl::Minutes(5);
constexpr Duration kPatienceForSymbols = absl::Milliseconds(400);

grpc::Status to_grpc(const Status& status) {
    return {static_cast<grpc::StatusCode>(status.code()), message(status)};
}

Selection from_message(const v1::Selection& in) {
    Selection selection{.events = {in.events().begin(), in.events().end()},
                        .keys = {in.keys().begin(), in.keys().end()}};
    for (const v1::Condition& condition : in.where())
        selection.where.push_back({condition.label(), condition.value()});
    return selection;
}

Time resolve(int64_t ns, Time now, Time if_unset) {
    if (ns == 0) return if_unset;
    return ns < 0 ? now + absl::Nanoseconds(ns) : absl::FromUnixNanos(ns);
}

}  // namespace

grpc::Status Service::GetStatus(grpc::ServerContext*, const v1::StatusRequest*,
                                v1::DaemonStatus* status) {
    status->set_version(IOLENS_VERSION);
    status->set_host(backend_.collector.host().name);
    status->set_kernel(backend_.collector.host().kernel);
    status->set_started_ns(absl::ToUnixNanos(backend_.started));
    status->set_interval_ns(absl::ToInt64Nanoseconds(backend_.interval));
    for (const EventState& state : backend_.collector.states(backend_.standing)) {
        v1::SourceStatus& source = *status->add_sources();
        source.set_event(state.event);
        source.set_on(state.on);
        source.set_detail(state.detail);
        source.mutable_losses()->insert(state.losses.begin(), state.losses.end());
    }
    for (const std::string& warning : backend_.collector.warnings()) status->add_warnings(warning);
    return {};
}

grpc::Status Service::Query(grpc::ServerContext*, const v1::QueryRequest* request,
                            PartWriter* writer) {
    return to_grpc(query(*request, *writer));
}

grpc::Status Service::Watch(grpc::ServerContext* context, const v1::WatchRequest* request,
                            PartWriter* writer) {
    return to_grpc(watch(*context, *request, *writer));
}

grpc::Status Service::Record(grpc::ServerContext* context, RecordStream* stream) {
    return to_grpc(record(*context, *stream));
}

Status Service::query(const v1::QueryRequest& request, Sink& sink) {
    const Time now = wall_time();
    const Time until = resolve(request.until_ns(), now, now);
    const Span span{resolve(request.since_ns(), now, until - kDefaultRange), until};
    if (span.start >= span.end)
        return error(Code::kInvalidArgument, "the range ends ({}) before it starts ({})",
                     format_time(span.end), format_time(span.start));
    if (until >= now) backend_.drains.flush();

    const Selection selection = from_message(request.selection());
    ASSIGN_OR_RETURN(
        std::vector<Profile> steps,
        backend_.timeline.query(span, selection, std::clamp(request.steps(), 1U, kMaxSteps)));
    if (std::ranges::all_of(steps, [](const Profile& step) { return step.tables.empty(); }) &&
        selection.events.size() == 1)
        RETURN_IF_ERROR(check_running(selection));
    for (Profile& step : steps) RETURN_IF_ERROR(send(step, sink));
    return {};
}

Status Service::watch(grpc::ServerContext& context, const v1::WatchRequest& request, Sink& sink) {
    const Selection selection = from_message(request.selection());
    RETURN_IF_ERROR(check_running(selection));
    RETURN_IF_ERROR(check_keys(selection, backend_.collector.tables()));
    return follow(Timeline::Grain::kInterval, backend_.timeline.position(), selection, sink,
                  [&](uint64_t) { return context.IsCancelled(); });
}

Status Service::record(grpc::ServerContext& context, RecordStream& stream) {
    v1::RecordRequest request;
    if (!stream.Read(&request)) return error(Code::kInvalidArgument, "Record needs a request");
    Selection selection = from_message(request.selection());
    ASSIGN_OR_RETURN(Collector::Lease lease, backend_.collector.lease(selection.events));
    for (const auto& [event, reason] : lease.refused) return in_context(event, reason);
    RETURN_IF_ERROR(check_keys(selection, backend_.collector.tables()));
    if (request.process_tree()) {
        RETURN_IF_ERROR(backend_.collector.mark_tree(request.process_tree(), lease));
        selection.where.push_back({"tree", std::to_string(request.process_tree())});
    }

    const auto slices = backend_.timeline.keep_slices();
    backend_.drains.flush();
    const uint64_t position = backend_.timeline.position();
    Profile ready;
    RETURN_IF_ERROR(send(ready, stream));

    std::atomic<uint64_t> end = UINT64_MAX;
    const std::jthread awaiting_close([&] {
        for (v1::RecordRequest extra; stream.Read(&extra);) continue;
        backend_.drains.flush();
        end = backend_.timeline.position();
    });
    Status result = follow(Timeline::Grain::kSlice, position, selection, stream,
                           [&](uint64_t sent) { return sent >= end; });
    if (!result.ok()) context.TryCancel();  // which ends the other thread's read
    return result;
}

Status Service::follow(Timeline::Grain grain, uint64_t position, const Selection& selection,
                       Sink& sink, const std::function<bool(uint64_t)>& done) {
    const Duration patience = absl::Milliseconds(grain == Timeline::Grain::kSlice ? 50 : 500);
    while (!done(position)) {
        const bool closed = backend_.timeline.closed();
        if (const auto piece = backend_.timeline.next(grain, position, patience)) {
            RETURN_IF_ERROR(send(*piece, selection, sink));
            position = piece->last;
        } else if (closed) {
            return error(Code::kUnavailable, "it is stopping");
        }
    }
    return {};
}

Status Service::check_running(const Selection& selection) {
    const std::vector<EventState> states = backend_.collector.states(backend_.standing);
    Names tables;
    for (const TableHeader& table : backend_.collector.tables()) tables.insert(table.name);
    for (const std::string& event : selection.events) {
        if (tables.contains(event)) continue;
        const auto state = std::ranges::find(states, event, &EventState::event);
        if (state != states.end())
            return error(Code::kFailedPrecondition, "{} is off: {}", event, state->detail);
        return error(Code::kInvalidArgument, "there is no event '{}' here; the events are {}",
                     event, fmt::join(tables, ", "));
    }
    return {};
}

Status Service::send(Profile& profile, Sink& sink) {
    backend_.collector.symbols().complete(profile, kPatienceForSymbols);
    const bool sent = split(profile, kPartBytes, [&](const Profile& part, bool last) {
        v1::ProfilePart message;
        encode(part, *message.mutable_profile());
        message.set_last(last);
        return sink.Write(message);
    });
    return sent ? Status() : absl::CancelledError();
}

Status Service::send(const Piece& piece, const Selection& selection, Sink& sink) {
    ASSIGN_OR_RETURN(const Profile whole, unpack(piece.packed));
    Profile selected;
    merge_selected(selected, whole, selection);
    return send(selected, sink);
}

}  // namespace iolens
