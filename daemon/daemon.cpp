#include "daemon/daemon.h"

#include <systemd/sd-daemon.h>

#include <fmt/ranges.h>
#include <spdlog/spdlog.h>

#include "daemon/sources/catalogue.h"

namespace iolens {
namespace {

void set_log_level(const Options& options) {
    spdlog::set_level(options.verbose ? spdlog::level::debug : spdlog::level::info);
}

std::vector<Receiver::Address> receivers_of(const Options& options) {
    std::vector<Receiver::Address> addresses;
    addresses.reserve(options.alertmanagers.size() + options.webhooks.size());
    for (const std::string& url : options.alertmanagers)
        addresses.push_back({Receiver::Kind::kAlertmanager, *Url::parse(url)});
    for (const std::string& url : options.webhooks)
        addresses.push_back({Receiver::Kind::kWebhook, *Url::parse(url)});
    return addresses;
}

History::Finisher frame_namer(const Collector& collector) {
    return [binaries = collector.symbols().binaries](Profile& profile) {
        complete_names(*binaries, profile, absl::Milliseconds(500));
    };
}

/// Puts back what cannot change while the daemon runs, and returns its names.
std::vector<std::string> keep_fixed_options(Options& wanted, const Options& current) {
    std::vector<std::string> changed;
    const auto keep = [&](auto field, const char* keys) {
        if (std::exchange(wanted.*field, current.*field) != current.*field)
            changed.emplace_back(keys);
    };
    keep(&Options::listen, "listen, insecure or the tls paths");
    keep(&Options::history, "data_dir or history_size");
    keep(&Options::keep_history, "no_history");
    keep(&Options::host_name, "host_name");
    keep(&Options::http, "http");
    keep(&Options::pprof, "pprof");
    keep(&Options::fleet, "fleet, its files' paths or labels");
    return changed;
}

}  // namespace

StatusOr<std::unique_ptr<Daemon>> Daemon::start(const Options& options) {
    auto daemon = std::make_unique<Daemon>();
    RETURN_IF_ERROR(daemon->start_parts(options));
    return daemon;
}

Status Daemon::start_parts(const Options& options) {
    set_log_level(options);
    options_.set({options});
    ASSIGN_OR_RETURN(BpfObject late_unwind, open_late_unwind());
    ASSIGN_OR_RETURN(collector_,
                     Collector::create(options.host_name, plan_sources, std::move(late_unwind)));
    if (options.listen.uses_tls()) {
        ASSIGN_OR_RETURN(certificates_, Certificates::load(options.listen.tls));
    }
    ASSIGN_OR_RETURN(server_, Server::bind(options.listen));
    if (!options.http.empty()) {
        ASSIGN_OR_RETURN(http_, HttpServer::bind(options.http));
    }
    RETURN_IF_ERROR(collector_->configure(options.events, options.sources));
    if (options.keep_history) {
        ASSIGN_OR_RETURN(history_,
                         History::open(options.history, timeline_, frame_namer(*collector_)));
    }
    if (!options.fleet.address.url.empty())
        shipper_ = std::make_unique<Shipper>(options.fleet, collector_->host().name, *history_);
    collector_->drain(true);  // from which the sources count
    drains_ = std::make_unique<DrainLoop>(
        options.drain_period, options.interval,
        [this](bool thorough) {
            return collector_->drain(thorough || timeline_->slices_are_wanted());
        },
        [this](const Slice& slice) {
            timeline_->add(slice.profile, slice.ends_interval);
            if (history_ && slice.ends_interval) history_->catch_up();
            if (shipper_ && slice.ends_interval) shipper_->catch_up();
            if (sd_watchdog_enabled(0, nullptr) > 0) sd_notify(0, "WATCHDOG=1");
        });
    delivery_.set_addresses(receivers_of(options));
    monitor_ = std::make_unique<Monitor>(*timeline_, history_.get(), alerts_, options.rules,
                                         [this](const Alert& alert) { delivery_.send(alert); });
    if (options.pprof) http_->add_pprof(pprof_scraper());
    if (http_) http_->start(*timeline_, [this] { return gauges(); });
    backend_ = std::make_unique<Backend>(Backend{*collector_, *drains_, *timeline_, history_.get(),
                                                 options_, alerts_, *monitor_, delivery_,
                                                 shipper_.get(), certificates_.get(), memory_});
    RETURN_IF_ERROR(server_->start(*backend_));
    log_refusals();
    for (const std::string& warning : collector_->warnings()) spdlog::warn("{}", warning);
    spdlog::info("iolensd {} is listening on {}", IOLENS_VERSION,
                 fmt::join(options.listen.addresses, ", "));
    sd_notify(0, "READY=1");
    return {};
}

Daemon::~Daemon() {
    if (drains_) drains_->stop();
    timeline_->close();
    if (server_) server_->stop();
}

void Daemon::check_health() {
    if (certificates_) certificates_->refresh();
    if (history_) history_->log_if_hung();
}

PprofScraper Daemon::pprof_scraper() {
    const auto tables = [this] {
        Names names;
        for (const TableHeader& table : collector_->tables()) names.insert(table.name);
        return names;
    };
    return {*timeline_, memory_, [this] { drains_->flush(); }, tables, frame_namer(*collector_)};
}

std::vector<Gauge> Daemon::gauges() {
    std::vector<Gauge> gauges = own_cost();
    const std::vector<EventState> states = collector_->states();
    for (const EventState& state : states)
        gauges.push_back({"iolens_event_on",
                          "Whether an event is being measured.",
                          state.on ? 1.0 : 0.0,
                          {{"event", state.event}}});
    if (const HookCost hooks = collector_->hook_cost(); hooks.cap > 0) {
        gauges.push_back({"iolens_hook_cpu_ratio",
                          "Share of the host's CPU that all hooks took over the last minute.",
                          hooks.share});
        gauges.push_back(
            {"iolens_hook_cap_ratio", "Share that --hook-cap allows them.", hooks.cap});
        for (const EventState& state : states)
            gauges.push_back({"iolens_event_duty_ratio",
                              "Share of the time that the hook cap lets an event run.",
                              state.on ? 1.0 / state.runs_one_second_in : 0.0,
                              {{"event", state.event}}});
    }
    const StackCost stacks = collector_->stack_cost();
    gauges.push_back({"iolens_stack_cpu_ratio",
                      "Share of the host's CPU that stacks took in the last second.",
                      stacks.share});
    gauges.push_back({"iolens_stack_limit",
                      "Stacks a second that the budget holds each source to; 0 for no thinning.",
                      static_cast<double>(stacks.limit)});
    const std::vector<Alert> firing = alerts_.firing();
    const std::vector<Rule> rules = options_.get().options.rules;
    for (const Rule& rule : rules)
        gauges.push_back({"iolens_alerts_firing",
                          "Alerts that are firing.",
                          static_cast<double>(std::ranges::count(firing, rule.name, &Alert::rule)),
                          {{"rule", rule.name}}});
    if (history_) {
        const HistoryState state = history_->state();
        gauges.push_back(
            {"iolens_history_bytes", "Size of the history.", static_cast<double>(state.bytes)});
        gauges.push_back({"iolens_history_damaged_profiles",
                          "Stored profiles that are known to be damaged.",
                          static_cast<double>(state.damaged)});
        gauges.push_back({"iolens_history_writable", "Whether the history is being written.",
                          state.health.ok() ? 1.0 : 0.0});
    }
    if (certificates_) {
        const Certificates::State state = certificates_->state();
        gauges.push_back({"iolens_tls_files_valid",
                          "Whether the TLS files on disk are whole, match, and have not expired.",
                          state.files.ok() && state.in_use->is_valid(wall_time()) ? 1.0 : 0.0});
        gauges.push_back({"iolens_tls_expiry_timestamp_seconds",
                          "When the TLS certificate in use, or its authority, expires.",
                          static_cast<double>(absl::ToUnixSeconds(state.in_use->valid_until))});
    }
    if (shipper_) {
        const ShippingState state = shipper_->state();
        gauges.push_back({"iolens_fleet_shipping", "Whether the fleet store takes profiles.",
                          state.health.ok() ? 1.0 : 0.0});
        gauges.push_back({"iolens_fleet_backlog", "Roll-ups that wait to be shipped.",
                          static_cast<double>(state.backlog)});
    }
    return gauges;
}

void Daemon::log_refusals() {
    const std::vector<std::string> wanted = options_.get().options.events;
    for (const EventState& state : collector_->states())
        if (!state.on && std::ranges::count(wanted, state.event))
            spdlog::warn("{} is off: {}", state.event, state.detail);
}

Status Daemon::apply(const Options& wanted, const Options& current) {
    if (wanted.events != current.events || wanted.sources != current.sources) {
        RETURN_IF_ERROR(collector_->configure(wanted.events, wanted.sources));
        drains_->flush();
    }
    drains_->set_pace(wanted.drain_period, wanted.interval);
    monitor_->set_rules(wanted.rules);
    delivery_.set_addresses(receivers_of(wanted));
    set_log_level(wanted);
    return {};
}

void Daemon::reload(StatusOr<Options> wanted) {
    LiveOptions::Snapshot next{options_.get().options};
    const Status applied = wanted.ok() ? apply(*wanted, next.options) : wanted.status();
    if (!applied.ok()) {
        next.warning = "the config was not reloaded, and the old one stays: " + message(applied);
    } else {
        if (const auto fixed = keep_fixed_options(*wanted, next.options); !fixed.empty())
            next.warning =
                fmt::format("a change of {} takes a restart", fmt::join(fixed, ", and of "));
        next.options = *std::move(wanted);
    }
    options_.set(next);
    if (!next.warning.empty()) spdlog::error("{}", next.warning);
    if (!applied.ok()) return;
    log_refusals();
    spdlog::info("the config is reloaded");
}

}  // namespace iolens
