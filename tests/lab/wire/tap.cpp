#include "tests/lab/wire/tap.hpp"

#include <fcntl.h>
#include <linux/if_tun.h>
#include <net/if.h>
#include <sys/ioctl.h>

#include <cerrno>
#include <system_error>

namespace spindrift::wire {

int checked(int result, const char* what) {
  if (result < 0) throw std::system_error{errno, std::generic_category(), what};
  return result;
}

Descriptor open_tap(const std::string& name) {
  Descriptor tap{checked(open("/dev/net/tun", O_RDWR | O_NONBLOCK | O_CLOEXEC), "cannot open /dev/net/tun")};
  ifreq request{};
  request.ifr_flags = IFF_TAP | IFF_NO_PI | IFF_VNET_HDR;
  name.copy(request.ifr_name, IFNAMSIZ - 1);
  checked(ioctl(tap.get(), TUNSETIFF, &request), "cannot make a TAP device");

  constexpr unsigned kTcpOffloads = TUN_F_CSUM | TUN_F_TSO4 | TUN_F_TSO6;
  // TUN_F_USO4 and TUN_F_USO6 came with Linux 6.2. An older kernel hands over single datagrams instead.
  constexpr unsigned kUdpOffloads = 0x20U | 0x40U;
  if (ioctl(tap.get(), TUNSETOFFLOAD, kTcpOffloads | kUdpOffloads) < 0) {
    checked(ioctl(tap.get(), TUNSETOFFLOAD, kTcpOffloads), "cannot turn on offloads");
  }
  return tap;
}

}  // namespace spindrift::wire
