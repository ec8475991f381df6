#include "lib/base/compress.h"

#include <zstd.h>

#include "lib/base/owned.h"

namespace iolens {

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

}  // namespace iolens
