#include "lib/base/tls.h"

#include <openssl/err.h>
#include <openssl/pem.h>

#include "lib/base/file.h"
#include "lib/base/owned.h"

namespace iolens {
namespace {

constexpr size_t kLargestFile = 4 << 20;
constexpr Duration kSoon = absl::Hours(14 * 24);

using Certificate = Owned<X509, X509_free>;

Owned<BIO, BIO_free> reader_of(const std::string& text) {
    return Owned<BIO, BIO_free>(BIO_new_mem_buf(text.data(), static_cast<int>(text.size())));
}

/// At least one.
StatusOr<std::vector<Certificate>> parse_certificates(const std::string& text,
                                                      const std::string& path) {
    std::vector<Certificate> certificates;
    const auto reader = reader_of(text);
    while (X509* next = PEM_read_bio_X509(reader.get(), nullptr, nullptr, nullptr))
        certificates.emplace_back(next);
    const bool at_end = ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_NO_START_LINE;
    ERR_clear_error();
    if (certificates.empty())
        return error(Code::kFailedPrecondition, "{} has no certificate in PEM form", path);
    if (!at_end)
        return error(Code::kFailedPrecondition, "{} has a certificate that is cut short or damaged",
                     path);
    return certificates;
}

Time time_of(const ASN1_TIME* time) {
    tm civil{};
    ASN1_TIME_to_tm(time, &civil);
    return absl::FromTM(civil, absl::UTCTimeZone());
}

Time expiry_of(const Certificate& certificate) {
    return time_of(X509_get0_notAfter(certificate.get()));
}

}  // namespace

std::optional<std::string> TlsContents::describe_expiry(Time now) const {
    if (now < valid_from)
        return fmt::format("the TLS certificate is not valid before {}",
                           format_rfc3339(valid_from));
    if (valid_until - now > kSoon) return std::nullopt;
    return fmt::format("the TLS certificate {} {} at {}", expires_first,
                       is_valid(now) ? "expires soon," : "expired", format_rfc3339(valid_until));
}

StatusOr<TlsContents> read_tls(const TlsFiles& files) {
    TlsContents contents;
    ASSIGN_OR_RETURN(contents.ca, read_file(files.ca, kLargestFile));
    ASSIGN_OR_RETURN(contents.cert, read_file(files.cert, kLargestFile));
    ASSIGN_OR_RETURN(contents.key, read_file(files.key, kLargestFile));
    ASSIGN_OR_RETURN(const auto authorities, parse_certificates(contents.ca, files.ca));
    ASSIGN_OR_RETURN(const auto chain, parse_certificates(contents.cert, files.cert));

    char no_password[] = "";
    const Owned<EVP_PKEY, EVP_PKEY_free> key(
        PEM_read_bio_PrivateKey(reader_of(contents.key).get(), nullptr, nullptr, no_password));
    const bool matches = key && X509_check_private_key(chain.front().get(), key.get()) == 1;
    ERR_clear_error();
    if (!key)
        return error(Code::kFailedPrecondition, "{} has no unencrypted private key in PEM form",
                     files.key);
    if (!matches)
        return error(Code::kFailedPrecondition, "{} is not the key of {}", files.key, files.cert);

    // A chain needs all its links, but one authority is enough.
    const Time ours = std::ranges::min(chain | std::views::transform(expiry_of));
    const Time theirs = std::ranges::max(authorities | std::views::transform(expiry_of));
    contents.valid_from = time_of(X509_get0_notBefore(chain.front().get()));
    contents.valid_until = std::min(ours, theirs);
    contents.expires_first = ours <= theirs ? files.cert : files.ca;
    return contents;
}

Status check_tls(const TlsFiles& files, bool insecure) {
    if (insecure) return {};
    if (files.ca.empty() || files.cert.empty() || files.key.empty())
        return error(Code::kInvalidArgument,
                     "that needs --tls-ca, --tls-cert and --tls-key (scripts/make-certs makes "
                     "them), or else --insecure");
    return read_tls(files).status();
}

Status check_authority(const std::string& path) {
    ASSIGN_OR_RETURN(const std::string text, read_file(path, kLargestFile));
    return parse_certificates(text, path).status();
}

}  // namespace iolens
