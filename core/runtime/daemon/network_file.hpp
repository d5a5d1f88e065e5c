#pragma once

#include "core/records/network.hpp"
#include "core/runtime/yaml.hpp"

namespace spindrift {

Network read_network(const YamlNode& file);
// The text that read_network() turns into this network. Throws UserError if YAML cannot hold its name.
std::string network_file_text(const Network& network);

// For any YAML file of ours: refuses a `version` from the future. Call it before allow_keys().
void check_version(const YamlNode& file);
// One address or a list of at most `most`. The port may be left out.
std::vector<Endpoint> read_endpoints(const YamlNode& list, std::uint16_t default_port, std::size_t most);
// The same for the addresses at which others reach a node.
std::vector<Endpoint> read_public_endpoints(const YamlNode& list, std::size_t most);

}  // namespace spindrift
