#include "daemon/config/command_line.h"

#include <CLI/CLI.hpp>

#include "daemon/config/config_file.h"
#include "lib/manual/manual.h"
#include "lib/manual/mistake.h"

namespace iolens {

StatusOr<std::optional<CommandLine>> CommandLine::parse(int argc, const char* const* argv) {
    CommandLine line;
    CLI::App app("Profiles the storage stack, always, and answers the iolens command.", "iolensd");
    app.set_version_flag("--version", "iolensd " IOLENS_VERSION);
    app.footer(
        "Examples:\n  iolensd --events cpu,block,lock --http 127.0.0.1:7401\n  iolensd --config "
        "/etc/iolens/iolensd.toml --check-config");
    add_manual_flag(app, 8);
    app.add_option("--config", line.config,
                   "A TOML file with the flags below as keys; SIGHUP reloads it")
        ->type_name("FILE");
    CLI::Option* check =
        app.add_flag("--check-config")->description("Check the config and flags, and exit");
    std::string file_to_check;
    app.add_option("FILE", file_to_check, "With --check-config, the same as --config")
        ->needs(check)
        ->excludes("--config");

    for (const Setting& setting : settings()) {
        const auto keep = [&](const CLI::results_t& values) {
            line.flags.emplace_back(&setting, values);
            return true;
        };
        CLI::Option* option = app.add_option("--" + setting.name, keep, setting.help)
                                  ->type_name(setting.placeholder)
                                  ->take_all();
        if (setting.kind == Setting::Kind::kList) option->delimiter(',');
        if (setting.kind == Setting::Kind::kSwitch) option->expected(0);
    }
    try {
        app.parse(argc, argv);
    } catch (const CLI::Success& answered) {
        app.exit(answered);
        return std::nullopt;
    } catch (const CLI::ParseError& mistake) {
        return error(Code::kInvalidArgument, "{}", describe_mistake(app, mistake));
    }
    line.check_only = check->count() > 0;
    if (!file_to_check.empty()) line.config = file_to_check;
    return line;
}

StatusOr<Options> CommandLine::load() const {
    Options options;
    if (!config.empty()) RETURN_IF_ERROR(apply_config_file(config, options));
    for (const auto& [setting, values] : flags)
        RETURN_IF_ERROR(in_context("--" + setting->name, setting->apply(values, options)));
    RETURN_IF_ERROR(check_options(options));
    return options;
}

}  // namespace iolens
