#include "relay/port/dpdk/settings.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>

#include "core/base/text.hpp"

namespace spindrift::dpdk {
namespace {

// An x in the pattern stands for a hexadecimal digit.
bool has_shape(std::string_view text, std::string_view pattern) {
  return std::ranges::equal(text, pattern, [](unsigned char found, unsigned char wanted) {
    return wanted == 'x' ? std::isxdigit(found) != 0 : found == wanted;
  });
}

void read_device_name(const YamlNode& node, DeviceSettings& device) {
  device.name = node.text();
  if (has_shape(device.name.substr(0, device.name.find(',')), "xx:xx.x")) device.name.insert(0, "0000:");
  const std::string name = device.name.substr(0, device.name.find(','));
  device.is_pci = has_shape(name, "xxxx:xx:xx.x");
  if (device.is_pci) {
    device.name.replace(0, name.size(), to_lower(name));
  } else if (!name.starts_with("net_")) {
    node.refuse(
        "this is not a DPDK device; write a PCI address such as 0000:03:00.1, or a virtual device such as "
        "\"net_af_packet0,iface=eth1\"");
  }
}

Mac read_mac(const YamlNode& node) {
  const std::string text = node.text();
  Mac mac{};
  if (has_shape(text, "xx:xx:xx:xx:xx:xx")) {
    for (std::size_t i = 0; i < mac.size(); ++i) std::from_chars(&text[3 * i], &text[3 * i + 2], mac[i], 16);
  }
  if (mac == Mac{} || is_group(mac))
    node.refuse("this is not one device's Ethernet address; write one such as 02:00:00:00:00:01");
  return mac;
}

void read_subnets(const YamlNode& node, Settings& settings) {
  std::optional<Subnet> v4;
  for (const YamlNode& item : node.items()) {
    const std::optional<IpPrefix> own = IpPrefix::parse(item.text());
    if (!own || !is_unicast(own->address, own->address.is_v4()))
      item.refuse("this is not an address with its prefix length; write one such as 203.0.113.7/24");
    std::optional<Subnet>& subnet = own->address.is_v4() ? v4 : settings.v6;
    if (subnet) item.refuse("the port has one address of each IP version; remove this one");
    subnet = Subnet{*own};
  }
  if (!v4) node.refuse("relays reach each other over IPv4; add such an address");
  settings.v4 = *v4;
}

void read_gateway(const YamlNode& node, Settings& settings) {
  const std::optional<IpAddress> gateway = IpAddress::parse(node.text());
  if (!gateway || !is_unicast(*gateway, gateway->is_v4()))
    node.refuse("this is not a router's address; write one such as 203.0.113.1 or fe80::1");
  if (!gateway->is_v4() && !settings.v6)
    node.refuse("the port has no IPv6 address; add one to its `addresses`, or remove this gateway");
  Subnet& subnet = gateway->is_v4() ? settings.v4 : *settings.v6;
  if (subnet.gateway) node.refuse("the port has one gateway for each IP version; remove this one");
  if (*gateway == subnet.own.address) node.refuse("this is the port's own address; write the router's");
  subnet.gateway = gateway;
}

}  // namespace

Settings read_settings(const YamlNode& node) {
  node.allow_keys({"device", "mac", "addresses", "gateways", "hugepages", "memory", "eal"});
  Settings settings;
  DeviceSettings& device = settings.device;
  read_device_name(node.required("device"), device);
  read_subnets(node.required("addresses"), settings);
  if (const auto gateways = node.optional("gateways")) {
    for (const YamlNode& item : gateways->items()) read_gateway(item, settings);
  }
  if (const auto mac = node.optional("mac")) device.mac = read_mac(*mac);
  if (const auto hugepages = node.optional("hugepages")) device.hugepages = hugepages->boolean();
  if (const auto memory = node.optional("memory"))
    device.megabytes = static_cast<std::size_t>(memory->integer(1, 1'000'000));
  if (const auto eal = node.optional("eal")) {
    for (const YamlNode& item : eal->items()) device.eal.push_back(item.text());
  }
  return settings;
}

}  // namespace spindrift::dpdk
