#include "tests/support/terminal.h"

#include <fstream>

namespace iolens::test {

Terminal::Terminal(const std::string& command, int width, int height) {
    std::ofstream(directory_ / "command") << command << "\necho exit $?; read -r _\n";
    tmux(fmt::format("-u -f /dev/null new-session -d -x {} -y {} sh {} >/dev/null 2>&1", width,
                     height, directory_ / "command"));
}

std::string Terminal::tmux(const std::string& arguments) const {
    return sh("tmux -S " + directory_ / "tmux" + " " + arguments);
}

std::string Terminal::await_text(const std::string& text, bool present) const {
    std::string shown;
    try {
        await(text,
              [&] { return ((shown = screen()).find(text) != std::string::npos) == present; });
    } catch (const std::runtime_error& failure) {
        throw std::runtime_error(fmt::format("{} on:\n{}", failure.what(), shown));
    }
    return shown;
}

}  // namespace iolens::test
