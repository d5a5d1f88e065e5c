#pragma once

#include <nlohmann/json_fwd.hpp>

#include "client/daemon/live_settings.hpp"

// The control commands about services and their names.
namespace spindrift {

struct ClientParts {
  Tunnel& tunnel;
  Services& services;
  LiveSettings& settings;
  Connection& connection;
};
using ServiceRequest = nlohmann::json (*)(const ClientParts&, const nlohmann::json& body);

// Null for any other command.
ServiceRequest find_service_request(std::string_view command);

}  // namespace spindrift
