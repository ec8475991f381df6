// A command's flags. It keeps CLI11, which is slow to compile, in one file.
#pragma once

#include <functional>
#include <memory>
#include <span>

#include "lib/base/status.h"

namespace CLI {
class App;
class Option;
}  // namespace CLI

namespace iolens {

class Flag {
  public:
    explicit Flag(CLI::Option* option) : option_(option) {}

    /// Under this title in --help. An empty one hides it.
    Flag& in_group(const std::string& title);
    // Of flags that are declared before it.
    Flag& excludes(const std::string& other);
    Flag& needs(const std::string& other);

    Flag& required();
    Flag& split_at_commas();
    /// How many values it takes.
    Flag& takes(int least, int most);
    Flag& one_of(const std::vector<std::string>& words);
    Flag& from_to(int least, int most);
    Flag& from_to(double least, double most);
    Flag& checked_by(Status (*check)(const std::string&));

  private:
    CLI::Option* option_;
};

/// `names` is as "-e,--event", or a word for a positional argument. `type` stands for the value in
/// --help.
class Flags {
  public:
    explicit Flags(CLI::App& command) : command_(command) {}

    const std::string& command_name() const;

    /// For a string, a list of them, size_t, or an optional uint32_t.
    template <typename T>
    Flag add(const std::string& names, const std::string& type, const std::string& help, T& value);

    /// A name with "!" in front turns it off.
    Flag toggle(const std::string& names, const std::string& help, bool& on);
    Flag accept(const std::string& names, const std::string& help);

    /// `take` gets the text of each occurrence.
    Flag each(const std::string& names, const std::string& type, const std::string& help,
              std::function<Status(const std::string&)> take);

    /// A flag that one of our parsers reads, into `value` or, if that is a list of such, onto its
    /// end.
    template <typename Parse, typename T>
    Flag parsed(const std::string& names, const std::string& type, const std::string& help,
                Parse parse, T& value) {
        return each(names, type, help, [parse, &value](const std::string& text) -> Status {
            ASSIGN_OR_RETURN(auto result, parse(text));
            if constexpr (requires { value.push_back(result); })
                value.push_back(std::move(result));
            else
                value = std::move(result);
            return {};
        });
    }

  private:
    CLI::App& command_;
};

class Command {
  public:
    virtual ~Command() = default;

    virtual void declare(Flags& flags) = 0;
    /// Gets the words after "--", if there are any.
    virtual Status take_program(const std::vector<std::string>& words);
    virtual Status run() = 0;
};

struct CommandSpec {
    const char* name;
    const char* summary;
    const char* examples;
    std::unique_ptr<Command> (*make)();
};

template <typename T>
std::unique_ptr<Command> make_command() {
    return std::make_unique<T>();
}

/// The one that the command line names, with its flags set. Null once --help or --version has been
/// answered.
StatusOr<std::unique_ptr<Command>> choose_command(std::span<const CommandSpec* const> commands,
                                                  int argc, char** argv);

}  // namespace iolens
