#pragma once

#include <cstring>
#include <string_view>

namespace iolens {

/// Reads DWARF's numbers from untrusted bytes. Past their end it gives zeros, and has failed.
class DwarfCursor {
  public:
    explicit DwarfCursor(std::string_view bytes) : rest_(bytes) {}
    DwarfCursor(const uint8_t* start, const uint8_t* end)
        : rest_(reinterpret_cast<const char*>(start), start && end > start ? end - start : 0) {}

    bool more() const { return !rest_.empty(); }
    bool failed() const { return failed_; }
    const char* position() const { return rest_.data(); }
    void fail() {
        failed_ = true;
        rest_.remove_prefix(rest_.size());
    }

    std::string_view bytes(uint64_t size) {
        if (size > rest_.size()) fail();
        const std::string_view taken = rest_.substr(0, size);
        rest_.remove_prefix(taken.size());
        return taken;
    }

    template <typename T>
    T fixed() {
        T value = 0;
        if (const std::string_view taken = bytes(sizeof value); !taken.empty())
            std::memcpy(&value, taken.data(), taken.size());
        return value;
    }

    uint64_t unsigned_leb() { return leb(false); }
    uint64_t signed_leb() { return leb(true); }  // in two's complement

  private:
    uint64_t leb(bool is_signed) {
        uint64_t value = 0;
        for (int shift = 0; shift < 64; shift += 7) {
            const auto byte = fixed<uint8_t>();
            value |= uint64_t{byte & 0x7fU} << shift;
            if (byte & 0x80) continue;
            return is_signed && (byte & 0x40) && shift < 57 ? value | ~uint64_t{0} << (shift + 7)
                                                            : value;
        }
        fail();
        return 0;
    }

    std::string_view rest_;
    bool failed_ = false;
};

}  // namespace iolens
