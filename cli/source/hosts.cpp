#include "cli/source/hosts.h"

#include <algorithm>
#include <thread>

#include "lib/profile/merge.h"

namespace iolens {

StatusOr<Hosts> Hosts::create(const std::vector<std::string>& addresses,
                              const ClientOptions& options) {
    Hosts hosts;
    hosts.note_ = options.note;
    Names seen;
    for (const std::string& address : addresses) {
        if (!seen.insert(unix_socket_path(address).value_or(address)).second) continue;
        ASSIGN_OR_RETURN(hosts.clients_.emplace_back(), DaemonClient::create(address, options));
    }
    return hosts;
}

Status Hosts::ask_each(const std::function<Status(const DaemonClient&, size_t)>& ask) {
    std::vector<Status> results(size());
    {
        std::vector<std::jthread> threads;
        threads.reserve(size());
        for (size_t i = 0; i < size(); ++i)
            threads.emplace_back([&, i] { results[i] = ask(clients_[i], i); });
    }
    if (size() == 1) return results.front();

    unanswered_.clear();
    for (size_t i = 0; i < size(); ++i)
        if (!results[i].ok()) unanswered_.push_back(clients_[i].address());
    // The same mistake in the question needs saying only once.
    if (std::cmp_equal(std::ranges::count(results, results.front()), size()))
        return results.front();
    for (size_t i = 0; i < size(); ++i)
        if (!results[i].ok())
            note_(fmt::format("{} is left out: {}", clients_[i].address(), message(results[i])));
    return unanswered_.size() < size() ? Status() : error(Code::kUnavailable, "no host answered");
}

StatusOr<std::vector<Profile>> Hosts::query_each(const Selection& selection, TimeRange range) {
    std::vector<Profile> answers(size());
    RETURN_IF_ERROR(ask_each([&](const DaemonClient& client, size_t i) {
        return client.query(selection, range, 1, [&](Profile profile) {
            answers[i] = std::move(profile);
            return Status();
        });
    }));
    return answers;
}

StatusOr<std::vector<Profile>> Hosts::query_steps(const Selection& selection, TimeRange range,
                                                  uint32_t steps) {
    std::map<Time, Profile> by_start;
    std::mutex mutex;
    RETURN_IF_ERROR(ask_each([&](const DaemonClient& client, size_t) {
        return client.query(selection, range, steps, [&](const Profile& step) {
            const Time start = step.coverage.spans.empty() ? Time() : step.coverage.extent().start;
            const std::scoped_lock lock(mutex);
            merge(by_start[size() > 1 ? nearest_second(start) : start], step);
            return Status();
        });
    }));
    std::vector<Profile> profiles;
    for (auto& [start, step] : by_start)
        profiles.emplace_back(std::move(step)).coverage.unanswered = unanswered_;
    return profiles;
}

StatusOr<Profile> Hosts::query(const Selection& selection, TimeRange range) {
    ASSIGN_OR_RETURN(std::vector<Profile> answers, query_each(selection, range));
    Profile merged = std::move(answers.front());
    for (size_t i = 1; i < size(); ++i) {
        for (const std::string& name : answers[i].coverage.host_names())
            if (merged.coverage.host_names().contains(name))
                note_(fmt::format("{} is the second daemon called {}: their rows are added up",
                                  clients_[i].address(), name));
        merge(merged, answers[i]);
    }
    merged.coverage.unanswered = unanswered_;
    return merged;
}

}  // namespace iolens
