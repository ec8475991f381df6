#include "lib/manual/manual.h"

#include <CLI/CLI.hpp>
#include <absl/strings/str_replace.h>

#include "lib/schema/lists.h"

namespace iolens {
namespace {

std::vector<const CLI::Option*> shown_options(const CLI::App& app) {
    return app.get_options([](const CLI::Option* option) { return !option->get_group().empty(); });
}

std::vector<const CLI::App*> commands_of(const CLI::App& app) {
    return app.get_subcommands(nullptr);
}

std::vector<std::string> spellings(const CLI::Option& option) {
    std::vector<std::string> names;
    for (const std::string& name : option.get_snames()) names.push_back("-" + name);
    for (const std::string& name : option.get_lnames()) names.push_back("--" + name);
    return names;
}

std::string argument_of(const CLI::Option& option) {
    const std::string type = option.get_type_name();
    return option.get_expected_max() == 0
               ? ""
               : type.substr(0, type.starts_with("unix:") ? type.size() : type.find(':'));
}

std::string roff(const std::string& text) {
    return "\\&" + absl::StrReplaceAll(text, {{"\\", "\\e"}, {"-", "\\-"}, {"\n", "\n\\&"}});
}

std::string man_options(const CLI::App& app) {
    std::string text;
    for (const CLI::Option* option : shown_options(app))
        text += fmt::format(
            ".TP\n\\fB{}\\fR {}\n{}\n",
            roff(option->get_positional() ? option->get_name()
                                          : fmt::to_string(fmt::join(spellings(*option), ", "))),
            roff(option->get_positional() ? "" : argument_of(*option)),
            roff(option->get_description()));
    return app.get_footer().empty() ? text
                                    : text + ".PP\n.nf\n" + roff(app.get_footer()) + "\n.fi\n";
}

std::string man_page(const CLI::App& app, int section) {
    std::string text = fmt::format(
        ".TH {0} {1} \"\" \"iolens {2}\"\n.SH NAME\n{0} \\- {3}\n.SH SYNOPSIS\n.B "
        "{0}\n{4}[FLAG]...\n.SH OPTIONS\n{5}",
        app.get_name(), section, IOLENS_VERSION, app.get_description(),
        commands_of(app).empty() ? "" : "COMMAND ", man_options(app));
    for (const CLI::App* command : commands_of(app))
        text += fmt::format(".SH {} {}\n{}.\n{}", app.get_name(), command->get_name(),
                            roff(command->get_description()), man_options(*command));
    return text +
           ".SH EXIT STATUS\n0, 1 for a failure, or 2 for a mistake in the command line.\n.SH SEE "
           "ALSO\n" +
           (section == 1 ? ".BR iolensd (8)\n" : ".BR iolens (1)\n");
}

/// Words that can follow a flag, or none for any text or a file.
std::string choices(const CLI::Option& option) {
    const std::string argument = argument_of(option);
    if (argument == "EVENT") return fmt::to_string(fmt::join(schema::events(), " "));
    if (argument == "KEY,KEY")
        return fmt::to_string(fmt::join(schema::labels_where([](const schema::Label& label) {
                                            return label.scope != schema::Scope::kRecord;
                                        }),
                                        " "));
    const bool words =
        argument.find('|') != std::string::npos && argument.find(':') == std::string::npos;
    return words ? absl::StrReplaceAll(argument, {{"|", " "}}) : "";
}

std::string bash_completion(const CLI::App& app) {
    std::string values, flags, commands;
    for (const CLI::App* command : commands_of(app)) {
        const std::string& name = command->get_name();
        std::string all;
        for (const CLI::Option* option : shown_options(*command)) {
            for (const std::string& flag : spellings(*option)) {
                all += flag + " ";
                if (!choices(*option).empty())
                    values +=
                        fmt::format("    '{} {}') words='{}' ;;\n", name, flag, choices(*option));
            }
        }
        flags += fmt::format("    '{} '*) [[ $2 != -* ]] || words='{}' ;;\n", name, all);
        commands += name + " ";
    }
    return fmt::format(R"(_{0}() {{
    local words=
    case "${{COMP_WORDS[1]}} $3" in
{1}{2}    esac
    ((COMP_CWORD > 1)) || words='{3}--help --version'
    mapfile -t COMPREPLY < <(compgen -W "$words" -- "$2")
}}
complete -o default -F _{0} {0}
)",
                       app.get_name(), values, flags, commands);
}

std::string zsh_completion(const CLI::App& app) {
    const auto quoted = [](const std::string& text) {
        return absl::StrReplaceAll(text,
                                   {{"'", "'\\''"}, {"[", "\\["}, {"]", "\\]"}, {":", "\\:"}});
    };
    std::string commands, cases;
    for (const CLI::App* command : commands_of(app)) {
        commands +=
            fmt::format(" '{}:{}'", command->get_name(), quoted(command->get_description()));
        cases += fmt::format("{}) _arguments '*:file:_files'", command->get_name());
        for (const CLI::Option* option : shown_options(*command)) {
            const std::string argument = argument_of(*option);
            const std::string action = argument == "FILE"         ? "_files"
                                       : choices(*option).empty() ? ""
                                                                  : "(" + choices(*option) + ")";
            for (const std::string& flag : spellings(*option))
                cases +=
                    fmt::format(" \\\n    '*{}[{}]{}'", flag, quoted(option->get_description()),
                                argument.empty() ? "" : ":" + quoted(argument) + ":" + action);
        }
        cases += " ;;\n";
    }
    return fmt::format(
        "#compdef {}\nif ((CURRENT == 2)); then\n    local -a choices=({})\n    _describe command "
        "choices\n    return\nfi\n"
        "shift words\n((CURRENT--))\ncase $words[1] in\n{}esac\n",
        app.get_name(), commands, cases);
}

}  // namespace

void add_manual_flag(CLI::App& app, int section) {
    const auto print = [&app, section](const std::string& kind) {
        fmt::print("{}", kind == "man"    ? man_page(app, section)
                         : kind == "bash" ? bash_completion(app)
                                          : zsh_completion(app));
        throw CLI::Success();
    };
    app.add_option_function<std::string>("--print", print)
        ->check(CLI::IsMember({"man", "bash", "zsh"}))
        ->group("");
}

}  // namespace iolens
