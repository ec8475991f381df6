// What a program says of a command line that it cannot parse.
#pragma once

#include <string>

namespace CLI {
class App;
class ParseError;
}  // namespace CLI

namespace iolens {

/// Unknown arguments come first: the value of a misspelt flag is taken for a FILE, and the parser
/// would complain of that.
std::string describe_mistake(const CLI::App& app, const CLI::ParseError& mistake);

}  // namespace iolens
