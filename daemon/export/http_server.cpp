#include "daemon/export/http_server.h"

#include <absl/strings/strip.h>

#include "daemon/export/http_listener.h"

namespace iolens {
namespace {

constexpr size_t kMostScrapes = 16;
constexpr const char* kText = "text/plain; charset=utf-8";

void refuse(httplib::Response& response, int status, const std::string& reason) {
    response.status = status;
    response.set_header("X-Go-Pprof", "1");  // with which pprof shows the reason
    response.set_content(reason + '\n', kText);
}

}  // namespace

HttpServer::HttpServer() : scrapes_(kMostScrapes), server_(std::make_unique<HttpListener>()) {}

StatusOr<std::unique_ptr<HttpServer>> HttpServer::bind(const std::string& address) {
    std::unique_ptr<HttpServer> http(new HttpServer);
    const size_t colon = address.rfind(':');
    const std::string host(
        absl::StripSuffix(absl::StripPrefix(address.substr(0, colon), "["), "]"));
    if (!http->server_->bind(host, std::stoi(address.substr(colon + 1))))
        return error(
            Code::kUnavailable,
            "cannot serve HTTP on {}: the port is in use, or the address is not this machine's",
            address);
    return http;
}

void HttpServer::add_pprof(const PprofScraper& scraper) {
    server_->Get("/debug/pprof/?", [scraper](const httplib::Request&, httplib::Response& response) {
        response.set_content(scraper.index(), kText);
    });
    server_->Get("/debug/pprof/(.{1,200})", [this, scraper](const httplib::Request& request,
                                                            httplib::Response& response) {
        const auto wanted = scraper.parse(request.matches[1], request.params);
        if (!wanted.ok())
            return refuse(response, wanted.status().code() == Code::kNotFound ? 404 : 400,
                          message(wanted.status()));
        const std::shared_ptr<void> place = scrapes_.take();
        if (!place)
            return refuse(response, 503,
                          fmt::format("{} scrapes are running, which is the limit", kMostScrapes));
        // Only a provider can see that its client has gone.
        response.set_chunked_content_provider(
            "application/octet-stream", [scraper, wanted, place](size_t, httplib::DataSink& sink) {
                const StatusOr<std::string> profile = scraper.scrape(*wanted, sink.is_writable);
                if (!profile.ok() || !sink.write(profile->data(), profile->size())) return false;
                sink.done();
                return true;
            });
    });
}

void HttpServer::start(const Timeline& timeline, std::function<std::vector<Gauge>()> gauges) {
    server_->Get("/metrics", [this, gauges = std::move(gauges)](const httplib::Request&,
                                                                httplib::Response& response) {
        response.set_content(metrics_.text(gauges()), "text/plain; version=0.0.4; charset=utf-8");
    });
    follower_ = std::jthread([this, &timeline] {
        for (uint64_t position = 0; !timeline.closed();) {
            const PiecePtr piece =
                timeline.next(Timeline::Grain::kInterval, position, absl::Hours(1));
            if (!piece) continue;
            position = piece->end.position;
            if (const auto interval = piece->open(); interval.ok()) metrics_.add(**interval);
        }
    });
    listener_ = std::jthread([this] { server_->listen_after_bind(); });
    while (!server_->is_running()) std::this_thread::yield();  // before that, stop() does nothing
}

HttpServer::~HttpServer() {
    server_->stop();
}

}  // namespace iolens
