#include "lib/base/compress.h"

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#include "lib/base/owned.h"

namespace iolens {
namespace {

constexpr int kGzipWindow = 16 + MAX_WBITS;

Status inflate_all(std::string_view bytes, size_t limit,
                   const std::function<void(std::string_view)>& take) {
    z_stream stream{reinterpret_cast<const Bytef*>(bytes.data()), static_cast<uInt>(bytes.size())};
    inflateInit2(&stream, kGzipWindow);
    const Owned<z_stream, inflateEnd> owner(&stream);
    std::array<char, 65536> buffer;
    for (size_t size = 0;;) {
        stream.next_out = reinterpret_cast<Bytef*>(buffer.data());
        stream.avail_out = buffer.size();
        const int result = inflate(&stream, Z_NO_FLUSH);
        const std::string_view part(buffer.data(), buffer.size() - stream.avail_out);
        size += part.size();
        if (size > limit)
            return error(Code::kOutOfRange, "it unpacks to more than the limit of {} MiB",
                         limit >> 20);
        take(part);
        if (result == Z_STREAM_END && stream.avail_in == 0) return {};
        if (result == Z_STREAM_END)
            inflateReset(&stream);  // several files in a row
        else if (result != Z_OK)
            return error(Code::kDataLoss, "it is gzip, and cut short or damaged");
    }
}

}  // namespace

std::string compress(std::string_view bytes) {
    const Owned<ZSTD_CCtx, ZSTD_freeCCtx> context(ZSTD_createCCtx());
    ZSTD_CCtx_setParameter(context.get(), ZSTD_c_checksumFlag, 1);
    std::string frame(ZSTD_compressBound(bytes.size()), '\0');
    frame.resize(
        ZSTD_compress2(context.get(), frame.data(), frame.size(), bytes.data(), bytes.size()));
    frame.shrink_to_fit();
    return frame;
}

StatusOr<std::string> decompress(std::string_view frame) {
    constexpr size_t kLimit = 1 << 30;
    if (ZSTD_isError(ZSTD_findFrameCompressedSize(frame.data(), frame.size())))
        return error(Code::kDataLoss, "it is cut short or damaged");
    const auto size = ZSTD_getFrameContentSize(frame.data(), frame.size());
    if (size > kLimit) return error(Code::kDataLoss, "it is damaged, or holds more than 1 GiB");
    std::string bytes(size, '\0');
    const size_t result = ZSTD_decompress(bytes.data(), size, frame.data(), frame.size());
    if (ZSTD_isError(result))
        return error(Code::kDataLoss, "it is damaged ({})", ZSTD_getErrorName(result));
    return bytes;
}

std::string gzip(std::string_view bytes) {
    z_stream stream{reinterpret_cast<const Bytef*>(bytes.data()), static_cast<uInt>(bytes.size())};
    deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, kGzipWindow, 8, Z_DEFAULT_STRATEGY);
    std::string packed(deflateBound(&stream, bytes.size()), '\0');
    stream.next_out = reinterpret_cast<Bytef*>(packed.data());
    stream.avail_out = packed.size();
    deflate(&stream, Z_FINISH);
    deflateEnd(&stream);
    packed.resize(stream.total_out);
    return packed;
}

StatusOr<std::string> gunzip(std::string_view bytes, size_t limit) {
    // Twice, so that nothing is allocated for a file past the limit, and no more than it needs.
    size_t size = 0;
    RETURN_IF_ERROR(inflate_all(bytes, limit, [&](std::string_view part) { size += part.size(); }));
    std::string plain;
    plain.reserve(size);
    RETURN_IF_ERROR(inflate_all(bytes, limit, [&](std::string_view part) { plain += part; }));
    return plain;
}

}  // namespace iolens
