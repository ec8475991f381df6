// ClickHouse's RowBinary: little-endian numbers, and a varint length before a string or an array.
#pragma once

#include <bit>
#include <functional>
#include <ranges>
#include <string>
#include <vector>

#include <google/protobuf/io/coded_stream.h>

namespace iolens {

static_assert(std::endian::native == std::endian::little);

template <typename T>
concept Number = std::is_arithmetic_v<T> || std::is_enum_v<T>;

class RowWriter {
  public:
    template <typename... Values>
    void put(const Values&... values) {
        (put_one(values), ...);
    }

    template <typename Projection = std::identity>
    void put_array(const auto& items, Projection project = {}) {
        put_length(std::size(items));
        for (const auto& item : items) put_one(std::invoke(project, item));
    }

    /// Columns that another writer made.
    void append(const RowWriter& columns) { bytes_ += columns.bytes_; }
    const std::string& bytes() const { return bytes_; }

  private:
    void put_one(Number auto value) {
        bytes_.append(reinterpret_cast<const char*>(&value), sizeof value);
    }
    void put_one(std::string_view text) {
        put_length(text.size());
        bytes_ += text;
    }
    void put_length(uint32_t length) {
        uint8_t varint[5];
        bytes_.append(
            varint, google::protobuf::io::CodedOutputStream::WriteVarint32ToArray(length, varint));
    }

    std::string bytes_;
};

/// Past the end of its bytes it gives zeros, and is no longer whole().
class RowReader {
  public:
    explicit RowReader(std::string_view bytes)
        : input_(reinterpret_cast<const uint8_t*>(bytes.data()), static_cast<int>(bytes.size())),
          size_(bytes.size()) {}

    template <typename... Values>
    void get(Values&... values) {
        (get_one(values), ...);
    }

    bool more() const { return whole_ && left() > 0; }
    bool whole() const { return whole_; }

  private:
    size_t left() const { return size_ - input_.CurrentPosition(); }

    void get_one(Number auto& value) {
        value = {};
        whole_ &= input_.ReadRaw(&value, sizeof value);
    }
    void get_one(std::string& text) {
        whole_ &= input_.ReadString(&text, static_cast<int>(get_length()));
    }
    template <typename T>
    void get_one(std::vector<T>& items) {
        items.clear();
        for (uint32_t length = get_length(); length > 0 && whole_; --length)
            get_one(items.emplace_back());
    }
    uint32_t get_length() {
        uint32_t length = 0;
        whole_ &= input_.ReadVarint32(&length) && length <= left();
        return whole_ ? length : 0;
    }

    google::protobuf::io::CodedInputStream input_;
    size_t size_;
    bool whole_ = true;
};

}  // namespace iolens
