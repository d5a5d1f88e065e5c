#pragma once

#include <vector>

#include "core/base/address.hpp"
#include "core/runtime/daemon/places.hpp"

namespace spindrift {

// As the user typed them. What is empty is left to the daemon's default.
struct NodeChoices {
  Places places;
  std::string state_dir{};
  bool replace = false;

  std::vector<std::string> upstream{};
  bool proxy_only = false;

  std::vector<std::string> addresses{};
  std::string port{};
  std::string bandwidth{};
  std::string quota{};
  std::string family{};
  std::string user{};
  bool port_mapping = false;
  std::string exit{};
  std::string exit_mode{};

  bool authority = false;
  std::string front_end_of{};  // The path of the authority's key file.
  std::vector<std::string> etcd{};
  std::string etcd_ca{};
  std::string etcd_certificate{};
  std::string etcd_key{};
};

// Neither checks the values: the daemons' own readers do.
std::string client_config_text(const NodeChoices& choices);
std::string relay_config_text(const NodeChoices& choices);

// The one at which an authority is most likely reached. Throws UserError if that would be a guess.
IpAddress choose_address(std::vector<IpAddress> own);

}  // namespace spindrift
