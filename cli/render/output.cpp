#include "cli/render/output.h"

namespace iolens {

Output& Output::operator+=(std::string_view text) {
    size_ += text.size();
    if (!file_)
        kept_ += text;
    else if (!std::ferror(file_))
        std::fwrite(text.data(), 1, text.size(), file_);
    return *this;
}

}  // namespace iolens
