#include "cli/flags/flags.h"

#include <CLI/CLI.hpp>
#include <absl/strings/str_replace.h>

#include "lib/manual/manual.h"
#include "lib/manual/mistake.h"

namespace iolens {
namespace {

/// Without the "{false}" that CLI11 puts after a flag that turns something off.
class HelpFormatter : public CLI::Formatter {
  public:
    std::string make_option_name(const CLI::Option* option, bool positional) const override {
        return absl::StrReplaceAll(Formatter::make_option_name(option, positional),
                                   {{"{false}", ""}});
    }
};

}  // namespace

Flag& Flag::in_group(const std::string& title) {
    option_->group(title);
    return *this;
}

Flag& Flag::excludes(const std::string& other) {
    option_->excludes(other);
    return *this;
}

Flag& Flag::needs(const std::string& other) {
    option_->needs(other);
    return *this;
}

Flag& Flag::required() {
    option_->required();
    return *this;
}

Flag& Flag::split_at_commas() {
    option_->delimiter(',');
    return *this;
}

Flag& Flag::takes(int least, int most) {
    option_->expected(least, most);
    return *this;
}

Flag& Flag::one_of(const std::vector<std::string>& words) {
    option_->check(CLI::IsMember(words).description(""));
    return *this;
}

Flag& Flag::from_to(int least, int most) {
    option_->check(CLI::Range(least, most).description(""));
    return *this;
}

Flag& Flag::from_to(double least, double most) {
    option_->check(CLI::Range(least, most).description(""));
    return *this;
}

Flag& Flag::checked_by(Status (*check)(const std::string&)) {
    option_->check([check](const std::string& text) { return message(check(text)); });
    return *this;
}

const std::string& Flags::command_name() const {
    return command_.get_name();
}

template <typename T>
Flag Flags::add(const std::string& names, const std::string& type, const std::string& help,
                T& value) {
    CLI::Option* option = command_.add_option(names, value, help);
    if (!type.empty()) option->type_name(type);
    if (!option->get_positional()) option->allow_extra_args(false);
    return Flag(option);
}

template Flag Flags::add(const std::string&, const std::string&, const std::string&, std::string&);
template Flag Flags::add(const std::string&, const std::string&, const std::string&,
                         std::vector<std::string>&);
template Flag Flags::add(const std::string&, const std::string&, const std::string&, size_t&);
template Flag Flags::add(const std::string&, const std::string&, const std::string&,
                         std::optional<uint32_t>&);

Flag Flags::toggle(const std::string& names, const std::string& help, bool& on) {
    return Flag(command_.add_flag(names, on, help));
}

Flag Flags::accept(const std::string& names, const std::string& help) {
    return Flag(command_.add_flag(names)->description(help));
}

Flag Flags::each(const std::string& names, const std::string& type, const std::string& help,
                 std::function<Status(const std::string&)> take) {
    const auto read = [names, take = std::move(take)](const CLI::results_t& texts) {
        for (const std::string& text : texts)
            if (const Status taken = take(text); !taken.ok())
                throw CLI::ValidationError(names, message(taken));
        return true;
    };
    return Flag(command_.add_option(names, read, help)->type_name(type)->take_all());
}

Status Command::take_program(const std::vector<std::string>& /*words*/) {
    return error(Code::kInvalidArgument, "only record runs a command after --");
}

StatusOr<std::unique_ptr<Command>> choose_command(std::span<const CommandSpec* const> commands,
                                                  int argc, char** argv) {
    CLI::App app("What the storage stack is doing, or was doing.", "iolens");
    app.set_version_flag("--version", "iolens " IOLENS_VERSION);
    app.formatter(std::make_shared<HelpFormatter>());
    app.require_subcommand(0, 1);
    app.footer("Examples:\n  iolens top\n  iolens latency --since 1m\n  iolens report --help");
    add_manual_flag(app, 1);
    std::map<const CLI::App*, std::unique_ptr<Command>> declared;
    for (const CommandSpec* spec : commands) {
        CLI::App* command = app.add_subcommand(spec->name, spec->summary);
        command->footer(std::string("Examples:\n") + spec->examples);
        Flags flags(*command);
        (declared[command] = spec->make())->declare(flags);
    }

    char** const end = argv + argc;
    char** const dashes = std::find(argv + 1, end, std::string_view("--"));
    try {
        app.parse(static_cast<int>(dashes - argv), argv);
    } catch (const CLI::Success& answered) {
        app.exit(answered);
        return nullptr;
    } catch (const CLI::ParseError& mistake) {
        return error(Code::kInvalidArgument, "{}", describe_mistake(app, mistake));
    }
    if (app.get_subcommands().empty())
        return error(Code::kInvalidArgument,
                     "a command is needed, such as status or report (see iolens --help)");
    std::unique_ptr<Command> chosen = std::move(declared[app.get_subcommands().front()]);
    if (end - dashes > 1) RETURN_IF_ERROR(chosen->take_program({dashes + 1, end}));
    return chosen;
}

}  // namespace iolens
