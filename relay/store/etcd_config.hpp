#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "core/runtime/yaml.hpp"

namespace spindrift {

struct EtcdEndpoint {
  bool tls = true;
  std::string host;  // A name or an address; IPv6 in brackets.
  std::uint16_t port = 0;

  [[nodiscard]] std::string url() const;
  bool operator==(const EtcdEndpoint&) const = default;
};

struct EtcdConfig {
  std::vector<EtcdEndpoint> endpoints;
  // PEM files. All are set if any endpoint has TLS.
  std::filesystem::path ca{};
  std::filesystem::path certificate{};
  std::filesystem::path key{};
  std::string prefix = "/spindrift/";  // Ends in a slash.

  bool operator==(const EtcdConfig&) const = default;
};

EtcdConfig read_etcd_config(const YamlNode& etcd);

}  // namespace spindrift
