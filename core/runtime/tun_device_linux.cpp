#include "core/runtime/tun_device.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/if_tun.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "core/base/user_error.hpp"
#include "core/runtime/printable.hpp"
#include "core/runtime/system_error.hpp"

namespace spindrift {
namespace {

constexpr std::size_t kMaxPacket = 65535;
constexpr int kPacketsPerTurn = 64;

void check_name(const std::string& name) {
  const auto allowed = [](char letter) {
    return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') ||
           (letter >= '0' && letter <= '9') || letter == '-' || letter == '_' || letter == '.';
  };
  if (name.empty() || name.size() >= IFNAMSIZ || name.front() == '.' || !std::ranges::all_of(name, allowed)) {
    throw UserError{fmt::format("\"{}\" cannot name an interface; use 1 to {} letters, digits, - or _",
                                printable(name), IFNAMSIZ - 1)};
  }
}

[[noreturn]] void refuse_driver(int error) {
  std::string_view fix = "check that this process may open devices";
  if (error == ENOENT || error == ENODEV || error == ENXIO) {
    fix = "run `sudo modprobe tun`, or start the container with `--device /dev/net/tun`";
  } else if (error == EACCES) {
    fix = "run as root, or run `sudo chmod 0666 /dev/net/tun`";
  } else if (error == EPERM) {
    fix =
        "start the container with `--device /dev/net/tun`, or give the service `DeviceAllow=/dev/net/tun rw`";
  }
  throw UserError{fmt::format("cannot open /dev/net/tun: {}; {}", error_text(error), fix)};
}

[[noreturn]] void refuse_interface(const std::string& name, int error) {
  if (error == EBUSY) {
    throw UserError{fmt::format(
        "the interface {0} already exists; stop the daemon that uses it, remove it with `sudo ip link delete "
        "{0}`, or set another name with `interface:` in the config",
        name)};
  }
  throw UserError{fmt::format(
      "cannot create the interface {}: {}; run as root or with CAP_NET_ADMIN (in a container, `--cap-add "
      "NET_ADMIN`)",
      name, error_text(error))};
}

FileDescriptor create_interface(const std::string& name) {
  check_name(name);
  FileDescriptor device{open("/dev/net/tun", O_RDWR | O_NONBLOCK | O_CLOEXEC)};
  if (!device) refuse_driver(errno);
  ifreq request{};
  name.copy(request.ifr_name, IFNAMSIZ - 1);
  request.ifr_flags = static_cast<short>(IFF_TUN | IFF_NO_PI | IFF_TUN_EXCL);
  if (ioctl(device.get(), TUNSETIFF, &request) != 0) refuse_interface(name, errno);
  return device;
}

}  // namespace

TunDevice::TunDevice(EventLoop& loop, std::string name, std::function<void(MutableBytes)> on_packet)
    : name_{std::move(name)},
      on_packet_{std::move(on_packet)},
      device_{create_interface(name_)},
      index_{static_cast<int>(if_nametoindex(name_.c_str()))},
      buffer_(kMaxPacket),
      watch_{loop, device_.get(), [this](bool, bool) { read_some(); }} {
  watch_.want(true, false);
}

void TunDevice::write(ByteView packet) {
  if (::write(device_.get(), packet.data(), packet.size()) < 0) ++refused_writes_;
}

void TunDevice::set_reading(bool reading) {
  reading_ = reading;
  watch_.want(reading, false);
}

void TunDevice::read_some() {
  for (int i = 0; i < kPacketsPerTurn && reading_; ++i) {
    const ssize_t size = read(device_.get(), buffer_.data(), buffer_.size());
    if (size < 0 && errno == EBADFD) {
      throw UserError{fmt::format("the interface {} was deleted; start the daemon again", name_)};
    }
    if (size <= 0) return;
    on_packet_(MutableBytes{buffer_}.first(static_cast<std::size_t>(size)));
  }
}

}  // namespace spindrift
