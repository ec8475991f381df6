#include "daemon/rpc/service.h"

#include <atomic>

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <fmt/ranges.h>
#include <grpc/grpc_security_constants.h>

#include "daemon/rpc/status_message.h"
#include "lib/base/moment.h"
#include "lib/base/text.h"
#include "lib/profile/codec.h"

namespace iolens {
namespace {

constexpr size_t kPartBytes = 2 << 20;
constexpr Duration kPatienceForSymbols = absl::Milliseconds(400);
constexpr std::chrono::seconds kPatienceForTurn{10};

StatusOr<Selection> from_message(const v1::Selection& in) {
    if (std::cmp_greater(in.events_size() + in.where_size() + in.keys_size(),
                         limit::kSelectionItems))
        return error(Code::kResourceExhausted,
                     "the limit is {} events, conditions and keys in one request",
                     limit::kSelectionItems);
    Selection selection{.events = {in.events().begin(), in.events().end()},
                        .keys = {in.keys().begin(), in.keys().end()}};
    size_t longest = 0;
    for (const std::string& event : selection.events) longest = std::max(longest, event.size());
    for (const v1::Condition& condition : in.where()) {
        selection.where.push_back({condition.label(), condition.value()});
        longest = std::max(longest, condition.value().size());
    }
    if (longest > limit::kValueBytes)
        return error(Code::kResourceExhausted, "a name or value has {} bytes, and the limit is {}",
                     longest, limit::kValueBytes);
    return selection;
}

grpc::Status to_grpc(const Status& status) {
    // gRPC drops a status whose message is too long for a header.
    return {static_cast<grpc::StatusCode>(status.code()), message(status).substr(0, 2000)};
}

std::string to_text(Cursor cursor) {
    return fmt::format("{}-{}", cursor.run, cursor.position);
}

StatusOr<Cursor> parse_cursor(const std::string& text) {
    const std::pair<absl::string_view, absl::string_view> parts = absl::StrSplit(text, '-');
    if (Cursor cursor; absl::SimpleAtoi(parts.first, &cursor.run) &&
                       absl::SimpleAtoi(parts.second, &cursor.position))
        return cursor;
    return error(Code::kInvalidArgument, "resume_after is not a cursor that a daemon gave");
}

Caller identify(const grpc::ServerContext& context) {
    // Unix sockets are handed to gRPC as descriptors, which stay open for as long as their calls.
    const std::string peer = context.peer();
    if (int fd = 0; peer.starts_with("fd:") && absl::SimpleAtoi(peer.substr(3), &fd))
        return socket_caller(fd);
    Caller caller;
    if (const auto tls = context.auth_context(); tls && tls->IsPeerAuthenticated())
        for (const grpc::string_ref& name : tls->FindPropertyValues(GRPC_X509_CN_PROPERTY_NAME))
            caller.push_back("cert:" + std::string(name.data(), name.size()));
    return caller;
}

/// Cancels a call, unless the result goes first. A client that stalls must not hold a limit for
/// ever.
std::jthread cancel_after(std::chrono::seconds patience, grpc::ServerContext& context) {
    return std::jthread([patience, &context](const std::stop_token& stop) {
        std::mutex mutex;
        std::unique_lock lock(mutex);
        std::condition_variable_any().wait_for(lock, stop, patience, [] { return false; });
        if (!stop.stop_requested()) context.TryCancel();
    });
}

bool reaches_multiple(Span span, Duration period) {
    if (period == absl::ZeroDuration()) return true;
    return (span.start - absl::UnixEpoch()) / period != (span.end - absl::UnixEpoch()) / period;
}

}  // namespace

grpc::Status Service::GetStatus(Context* context, const v1::StatusRequest*,
                                v1::DaemonStatus* status) {
    // Outside the limit on calls: it must work when that has been reached.
    const Status allowed = check_right(*context, Right::kRead);
    if (allowed.ok()) describe_daemon(backend_, *status);
    return to_grpc(allowed);
}

grpc::Status Service::Query(Context* context, const v1::QueryRequest* request, PartWriter* writer) {
    return admit(*context, [&] {
        const std::jthread deadline = cancel_after(limit::kQueryTime, *context);
        return query(*request, *writer);
    });
}

grpc::Status Service::Watch(Context* context, const v1::WatchRequest* request, PartWriter* writer) {
    return admit(*context, [&] { return watch(*context, *request, *writer); });
}

grpc::Status Service::Record(Context* context, RecordStream* stream) {
    return admit(*context, [&] { return record(*context, *stream); });
}

grpc::Status Service::admit(const Context& context, const std::function<Status()>& call) {
    Status status = check_right(context, Right::kRead);
    if (status.ok()) {
        const auto place = calls_.take();
        status = place ? call()
                       : error(Code::kResourceExhausted,
                               "{} clients are being served, which is the limit", limit::kCalls);
    }
    return to_grpc(status);
}

StatusOr<Span> Service::resolve_span(int64_t since_ns, int64_t until_ns, Duration length) {
    const auto [start, end] = TimeRange{since_ns, until_ns}.resolve(wall_time(), length);
    const Span span{start, end};
    if (span.start < span.end) return span;
    return error(Code::kInvalidArgument,
                 "the range starts at {}, which is not before its end at {}",
                 format_rfc3339(span.start), format_rfc3339(span.end));
}

Status Service::check_right(const Context& context, Right right) const {
    return check_access(backend_.options.get().options.access, identify(context), right);
}

Status Service::query(const v1::QueryRequest& request, Sink& sink) {
    ASSIGN_OR_RETURN(Selection selection, from_message(request.selection()));
    if (request.steps() > limit::kSteps)
        return error(Code::kResourceExhausted, "the limit is {} steps", limit::kSteps);
    const Time now = wall_time();
    ASSIGN_OR_RETURN(const Span span,
                     resolve_span(request.since_ns(), request.until_ns(), kDefaultRange));
    if (span.end >= now) backend_.drains.flush();

    if (!merges_.try_acquire_for(kPatienceForTurn))
        return error(Code::kResourceExhausted, "the daemon is busy with other queries: try again");
    StatusOr<Archive::Answer> answer =
        archive_.query(span, selection, std::max(request.steps(), 1U), limit::kRowsPerQuery);
    merges_.release();
    RETURN_IF_ERROR(answer.status());

    size_t bytes = 0;
    size_t tables = 0;
    for (const Profile& step : answer->steps) {
        bytes += step.bytes();
        tables += step.tables.size();
    }
    if (tables == 0 && selection.events.size() == 1) RETURN_IF_ERROR(check_running(selection));
    const auto held = backend_.memory.bytes.take(bytes);
    if (!held) return backend_.memory.refusal();

    v1::ProfilePart notes;
    for (const std::string& warning : answer->warnings) notes.add_warnings(warning);
    for (Profile& step : answer->steps) RETURN_IF_ERROR(send(step, sink, std::exchange(notes, {})));
    return {};
}

Status Service::watch(Context& context, const v1::WatchRequest& request, PartWriter& writer) {
    Subscription subscription{.cursor = backend_.timeline.cursor()};
    ASSIGN_OR_RETURN(subscription.selection, from_message(request.selection()));
    RETURN_IF_ERROR(check_running(subscription.selection));
    RETURN_IF_ERROR(check_keys(subscription.selection, backend_.collector.tables()));
    if (request.period_ns()) {
        const Duration period = absl::Nanoseconds(request.period_ns());
        if (period % absl::Seconds(1) != absl::ZeroDuration() || period > absl::Hours(1))
            return error(Code::kInvalidArgument,
                         "updates come every whole number of seconds, up to an hour");
        subscription.period = period;
        backend_.timeline.want_slices();
    }
    if (!request.resume_after().empty()) {
        ASSIGN_OR_RETURN(subscription.cursor, parse_cursor(request.resume_after()));
    }
    context.AddInitialMetadata("iolens-cursor", to_text(subscription.cursor));
    writer.SendInitialMetadata();
    return follow(subscription, writer, [&](Cursor) { return context.IsCancelled(); });
}

Status Service::record(Context& context, RecordStream& stream) {
    v1::RecordRequest request;
    if (const std::jthread deadline = cancel_after(kPatienceForTurn, context);
        !stream.Read(&request))
        return error(Code::kInvalidArgument, "Record needs a request");
    ASSIGN_OR_RETURN(Selection selection, from_message(request.selection()));
    if (request.process_tree() || !backend_.collector.runs_always(selection.events))
        RETURN_IF_ERROR(check_right(context, Right::kProbe));

    ASSIGN_OR_RETURN(Collector::Lease lease, backend_.collector.lease(selection.events));
    RETURN_IF_ERROR(check_keys(selection, backend_.collector.tables()));
    if (request.process_tree()) {
        ASSIGN_OR_RETURN(
            const uint32_t tree,
            backend_.collector.mark_tree(request.process_tree(), request.pid_namespace(), lease));
        selection.where.push_back({"tree"_label, std::to_string(tree)});
    }

    backend_.timeline.want_slices();
    backend_.drains.flush();
    const Subscription subscription{selection, backend_.timeline.cursor(), absl::ZeroDuration()};
    Profile ready;
    RETURN_IF_ERROR(send(ready, stream));

    std::atomic<uint64_t> end = UINT64_MAX;
    const std::jthread awaiting_close([&] {
        for (v1::RecordRequest extra; stream.Read(&extra);) continue;
        backend_.drains.flush();
        end = backend_.timeline.cursor().position;
    });
    Status result = follow(subscription, stream, [&](Cursor sent) { return sent.position >= end; });
    if (!result.ok()) context.TryCancel();  // which ends the other thread's read
    return result;
}

Status Service::follow(Subscription subscription, Sink& sink,
                       const std::function<bool(Cursor)>& done) {
    auto& [selection, cursor, period] = subscription;
    const auto grain = period ? Timeline::Grain::kSlice : Timeline::Grain::kInterval;
    const Duration patience = absl::Milliseconds(period == absl::ZeroDuration() ? 50 : 500);
    Gathering update(backend_.memory, selection, limit::kStacksPerUpdate);
    while (!done(cursor)) {
        const bool closed = backend_.timeline.closed();
        const PiecePtr piece = archive_.next(grain, cursor, patience);
        const bool due =
            piece ? reaches_multiple(piece->span, period.value_or(Duration())) : closed;
        if (piece) RETURN_IF_ERROR(update.add(*piece, !due));
        if (Coverage& coverage = update.profile.coverage; due && !coverage.spans.empty()) {
            coverage.resolution = coverage.extent().length();
            v1::ProfilePart last_part;
            last_part.set_cursor(to_text(cursor));
            RETURN_IF_ERROR(send(update.profile, sink, last_part));
            update.clear();
        }
        if (!piece && closed) return error(Code::kUnavailable, "it is stopping");
    }
    return {};
}

Status Service::check_running(const Selection& selection) {
    const std::vector<EventState> states = backend_.collector.states();
    Names tables;
    for (const TableHeader& table : backend_.collector.tables()) tables.insert(table.name);
    for (const std::string& event : selection.events) {
        if (tables.contains(event)) continue;
        const auto state = std::ranges::find(states, event, &EventState::event);
        if (state != states.end())
            return error(Code::kFailedPrecondition, "{} is off: {}", event, state->detail);
        return error(
            Code::kInvalidArgument,
            "there is no event '{}' here; the events are {}, and iolens record -e runs others",
            event, fmt::join(tables, ", "));
    }
    return {};
}

Status Service::send(Profile& profile, Sink& sink, v1::ProfilePart last_part) {
    complete_names(*backend_.collector.symbols().binaries, profile, kPatienceForSymbols);
    last_part.set_last(true);
    const bool sent = encode_in_parts(profile, kPartBytes, [&](v1::Profile& part, bool last) {
        v1::ProfilePart message = last ? last_part : v1::ProfilePart();
        message.unsafe_arena_set_allocated_profile(&part);  // lent, to save a copy
        const bool written = sink.Write(message);
        message.unsafe_arena_release_profile();
        return written;
    });
    return sent ? Status() : absl::CancelledError();
}

}  // namespace iolens
