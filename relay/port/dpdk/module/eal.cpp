#include "relay/port/dpdk/module/eal.hpp"

#include <fmt/core.h>
#include <net/if.h>
#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_ethdev.h>
#include <sched.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "core/base/user_error.hpp"

namespace spindrift::dpdk {
namespace {

namespace fs = std::filesystem;

std::string bare_name(const DeviceSettings& settings) {
  return settings.name.substr(0, settings.name.find(','));
}

fs::path pci_folder(const DeviceSettings& settings) { return "/sys/bus/pci/devices/" + bare_name(settings); }

std::size_t free_huge_megabytes() {
  constexpr std::string_view kPrefix = "hugepages-";
  std::size_t kilobytes = 0;
  std::error_code ignored;
  for (const fs::path& folder : fs::directory_iterator{"/sys/kernel/mm/hugepages", ignored}) {
    std::size_t pages = 0;
    std::ifstream{folder / "free_hugepages"} >> pages;
    kilobytes += pages * std::stoul(folder.filename().string().substr(kPrefix.size()));
  }
  return kilobytes / 1024;
}

void check_machine(const DeviceSettings& settings, std::size_t megabytes) {
  std::error_code ignored;
  if (settings.is_pci && !fs::exists(pci_folder(settings), ignored)) {
    throw UserError{fmt::format(
        "this machine has no PCI device {}; set `dpdk.device` to one that `dpdk-devbind.py --status` lists",
        bare_name(settings))};
  }
  if (!settings.hugepages) return;
  if (const std::size_t found = free_huge_megabytes(); found < megabytes) {
    throw UserError{fmt::format(
        "DPDK needs {} MB of hugepages, and {} MB are free; reserve {} more with `sysctl vm.nr_hugepages`{}",
        megabytes, found, (megabytes - found + 1) / 2,
        settings.is_pci ? "" : ", or set `dpdk.hugepages: false`")};
  }
}

// Nothing is shared with other processes, and no other device is touched.
std::vector<std::string> arguments_for(const DeviceSettings& settings, std::size_t megabytes) {
  std::vector<std::string> words{"spindrift-relay",
                                 "--no-telemetry",
                                 "--log-level=warning",
                                 fmt::format("--lcores=0@{}", sched_getcpu()),
                                 fmt::format("-m{}", megabytes),
                                 (settings.is_pci ? "--allow=" : "--vdev=") + settings.name};
  if (!settings.is_pci) words.emplace_back("--no-pci");
  if (settings.hugepages) {
    words.emplace_back("--in-memory");
  } else {
    words.insert(words.end(), {"--no-huge", "--no-shconf"});
  }
  words.insert(words.end(), settings.eal.begin(), settings.eal.end());
  return words;
}

std::string why_no_pci_port(const DeviceSettings& settings) {
  std::error_code ignored;
  const std::string driver = fs::read_symlink(pci_folder(settings) / "driver", ignored).filename();
  // Mellanox cards stay with their kernel driver.
  if (driver != "vfio-pci" && !driver.starts_with("mlx") && driver.find("uio") == std::string::npos) {
    return fmt::format("it is bound to {}; run `dpdk-devbind.py --bind=vfio-pci {}`",
                       driver.empty() ? "no driver" : driver, bare_name(settings));
  }
  return "no driver took it; install the librte-net-* package for this card, turn the IOMMU on, stop any "
         "other program that uses the card, and start the relay as root";
}

std::string why_no_virtual_port(const DeviceSettings& settings) {
  constexpr std::string_view kKey = ",iface=";
  const std::size_t key = settings.name.find(kKey);
  if (settings.name.starts_with("net_af_")) {
    if (key == std::string::npos) return "it names no interface; add one, as in `,iface=eth1`";
    std::string interface = settings.name.substr(key + kKey.size());
    interface.resize(std::min(interface.size(), interface.find(',')));
    if (if_nametoindex(interface.c_str()) == 0)
      return fmt::format("there is no interface {}; name one that `ip link` lists", interface);
    const int probe = socket(AF_PACKET, SOCK_RAW, 0);
    if (probe < 0) return "that needs raw sockets; start the relay as root, with `user` set";
    close(probe);
  }
  std::string package = bare_name(settings);
  package.erase(package.find_last_not_of("0123456789") + 1);
  std::ranges::replace(package, '_', '-');
  return fmt::format("no driver took it; install the package librte-{}*, and check the device's arguments",
                     package);
}

[[noreturn]] void refuse_device(const DeviceSettings& settings) {
  throw UserError{fmt::format("DPDK cannot open {}: {}", bare_name(settings),
                              settings.is_pci ? why_no_pci_port(settings) : why_no_virtual_port(settings))};
}

}  // namespace

std::uint16_t start_eal(const DeviceSettings& settings, std::size_t megabytes) {
  check_machine(settings, megabytes);
  std::vector<std::string> words = arguments_for(settings, megabytes);
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);

  // DPDK ties this thread to one processor, and the relay's other threads would inherit that.
  cpu_set_t processors;
  const bool has_processors = sched_getaffinity(0, sizeof processors, &processors) == 0;
  const int used = rte_eal_init(static_cast<int>(words.size()), pointers.data());
  const int error = rte_errno;
  if (has_processors) sched_setaffinity(0, sizeof processors, &processors);

  if (used < 0 && (error == ENODEV || error == ENOTSUP)) refuse_device(settings);
  if (used < 0 && (error == ENOMEM || error == EACCES)) {
    throw UserError{
        fmt::format("DPDK cannot get its {} MB of memory; start the relay as root, and check the hugepages "
                    "and `dpdk.memory`",
                    megabytes)};
  }
  if (used + 1 != static_cast<int>(words.size()))
    throw UserError{"DPDK did not start; see its own messages above, and check `dpdk.eal`"};
  const auto port = static_cast<std::uint16_t>(rte_eth_find_next_owned_by(0, RTE_ETH_DEV_NO_OWNER));
  if (port >= RTE_MAX_ETHPORTS) refuse_device(settings);
  return port;
}

}  // namespace spindrift::dpdk
