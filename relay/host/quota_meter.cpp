#include "relay/host/quota_meter.hpp"

#include <fmt/core.h>

#include "core/base/user_error.hpp"
#include "core/runtime/daemon/network_file.hpp"
#include "core/runtime/files.hpp"

namespace spindrift {
namespace {

constexpr std::size_t kMostFileBytes = 4096;
constexpr std::int64_t kMostCount = std::int64_t{1} << 62U;
constexpr std::int64_t kLatestSecond = 100'000'000'000;
constexpr Duration kQuotaRetryInterval = 5s;

QuotaCount load_count(const std::filesystem::path& path) {
  const std::optional<Bytes> content = read_file(path, kMostFileBytes);
  if (!content) return {};
  try {
    const YamlNode file = parse_yaml(text_of(*content), path);
    check_version(file);
    file.allow_keys({"version", "bytes", "at"});
    return {static_cast<std::uint64_t>(file.required("bytes").integer(0, kMostCount)),
            WallTime{std::chrono::seconds{file.required("at").integer(0, kLatestSecond)}}};
  } catch (const UserError& error) {
    throw UserError{fmt::format("{} (or remove the file, to count this month from zero)", error.what())};
  }
}

}  // namespace

QuotaMeter::QuotaMeter(std::filesystem::path file, const QuotaSettings& settings, std::uint64_t total)
    : file_{std::move(file)}, quota_{settings, load_count(file_)}, total_{total} {}

void QuotaMeter::update(WallTime now, std::uint64_t total) {
  quota_.add(now, total - std::exchange(total_, total));
  if (failure_.empty() ? !quota_.needs_storing() : now < next_try_) return;
  store(quota_.to_store());
  next_try_ = now + kQuotaRetryInterval;
}

void QuotaMeter::settle(std::uint64_t total) {
  quota_.add(quota_.count().at, total - std::exchange(total_, total));
  store(quota_.count());
}

void QuotaMeter::change(const QuotaSettings& settings) {
  if (settings == quota_.settings()) return;
  quota_ = Quota{settings, quota_.count()};
  store(quota_.count());
}

void QuotaMeter::store(const QuotaCount& count) {
  const auto at = std::chrono::floor<std::chrono::seconds>(count.at).time_since_epoch().count();
  try {
    write_file_atomically(file_, bytes_of(fmt::format("version: 1\nbytes: {}\nat: {}\n", count.bytes, at)));
    quota_.on_stored(count);
    failure_.clear();
  } catch (const UserError& error) {
    failure_ = error.what();
  }
}

}  // namespace spindrift
