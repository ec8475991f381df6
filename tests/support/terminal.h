#pragma once

#include "tests/support/shell.h"

namespace iolens::test {

/// A command in a tmux server of its own. When it ends, "exit N" is shown.
class Terminal {
  public:
    explicit Terminal(const std::string& command, int width = 140, int height = 40);

    /// As tmux's send-keys takes them.
    void press(const std::string& keys) const { tmux("send-keys " + keys); }
    void resize(int width, int height) const {
        tmux(fmt::format("resize-window -x {} -y {}", width, height));
    }
    std::string screen(const std::string& flags = "") const {
        return tmux("capture-pane -p " + flags);
    }

    /// Returns the screen once it holds a text, or once it no longer does.
    std::string await_text(const std::string& text, bool present = true) const;

  private:
    std::string tmux(const std::string& arguments) const;

    TempDir directory_;
    Undo end_{"tmux -S " + directory_ / "tmux" + " kill-server"};
};

}  // namespace iolens::test
