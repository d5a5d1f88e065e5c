#include "client/setup/node_setup.hpp"

#include <fmt/core.h>

#include "client/setup/files.hpp"
#include "client/setup/own_addresses.hpp"
#include "core/base/user_error.hpp"
#include "core/crypto/chacha_random.hpp"
#include "core/runtime/daemon/key_file.hpp"
#include "core/runtime/daemon/network_file.hpp"
#include "core/runtime/daemon/network_state.hpp"
#include "core/runtime/files.hpp"
#include "relay/daemon/config.hpp"
#include "relay/host/addresses.hpp"

namespace spindrift {
namespace {
namespace fs = std::filesystem;

constexpr std::uint16_t kDnsPort = 53;

struct NewFile {
  fs::path path;
  std::string text;
  std::string conflict;  // Why the file that is there cannot stay; empty if there is none.
};

// The line numbers in a reader's refusal are those of a file that the user has not seen.
void check_options(const std::string& text, const fs::path& path,
                   const std::function<void(const YamlNode&)>& read) {
  try {
    read(parse_yaml(text, path));
  } catch (const UserError& error) {
    const std::string_view message = error.what();
    throw UserError{
        fmt::format("an option is wrong{}", message.substr(message.find(": ", path.string().size())))};
  }
}

std::optional<NewFile> config_to_write(const fs::path& path, const std::string& text) {
  if (holds_other_text(path, text)) return NewFile{path, text, "has other settings"};
  return fs::exists(path) ? std::nullopt : std::optional{NewFile{path, text, ""}};
}

std::optional<NewFile> network_to_write(const Network& network, const NodeChoices& choices) {
  NewFile file{choices.places.network_file(), network_file_text(network), ""};
  if (!fs::exists(file.path)) return file;
  try {
    const Network held = read_network(load_yaml(file.path));
    if (held.encode() == network.encode()) return std::nullopt;
    // The older file stays, so that an authority can go on serving the updates that have followed it.
    const std::optional<NetworkHistory> known = local_network(choices.places);
    if (known && known->current().encode() == network.encode()) return std::nullopt;
    file.conflict = held.name == network.name ? "describes this network in another way"
                                              : fmt::format("is for the network \"{}\"", held.name);
  } catch (const UserError&) {
    if (!choices.replace) throw;
    file.conflict = "cannot be read";
  }
  return file;
}

void install(const std::vector<std::optional<NewFile>>& files, const NodeChoices& choices,
             SetupResult& result) {
  for (const std::optional<NewFile>& file : files) {
    if (!file || file->conflict.empty() || choices.replace) continue;
    throw UserError{fmt::format("{} {}; nothing was changed. To replace it, and keep a copy, add --replace",
                                file->path.string(), file->conflict)};
  }
  for (const std::optional<NewFile>& file : files) {
    if (!file) continue;
    make_public_directory(file->path.parent_path());
    if (file->conflict.empty()) {
      create_text(file->path, file->text, Readers::kEveryone);
    } else {
      const fs::path copy = keep_copy(file->path);
      replace_text(file->path, file->text, Readers::kEveryone);
      result.notes.push_back(
          fmt::format("The old file is now {}. Restart any daemon that read it.", copy.string()));
    }
    result.notes.push_back(fmt::format("Wrote {}.", file->path.string()));
  }
}

// A second daemon on this machine starts from the updates that the first has learnt.
void share_updates(const Places& places, const CommonConfig& common) {
  const std::optional<NetworkHistory> known = local_network(places);
  const Network own = load_network(common).current();
  if (known && known->current().name == own.name && known->current().serial > own.serial)
    save_network_updates(common, *known);
}

// Makes the key, but no other file.
RelayConfig prepare_relay(NodeChoices& choices, SetupResult& result) {
  choices.authority = choices.authority || !choices.front_end_of.empty();
  if (choices.authority && choices.addresses.empty()) {
    const IpAddress address = choose_address(own_ipv4_addresses());
    choices.addresses = {address.to_string()};
    if (!is_public(address)) {
      result.notes.push_back(
          fmt::format("{} is a private address. If others reach this machine at another, run this again with "
                      "--address and "
                      "--replace.",
                      address.to_string()));
    }
  }
  RelayConfig config;
  result.config_file = choices.places.relay_config();
  check_options(relay_config_text(choices), result.config_file,
                [&](const YamlNode& file) { config = read_relay_config(file); });
  std::optional<VerifyKey> front_end_of;
  if (config.authority_key) front_end_of = Identity{load_key(*config.authority_key)}.signing.public_key();
  ChaChaRandom random;
  result.key_file = config.common.state_dir / "identity.key";
  const Identity identity{load_or_create_key(result.key_file, random)};
  if (front_end_of == identity.signing.public_key())
    throw UserError{
        "that is this machine's own key; give a copy of the authority's identity.key, kept elsewhere"};
  if (choices.authority) result.authority = {identity.public_part(), config.relay.addresses, front_end_of};
  return config;
}

void finish_relay(const NodeChoices& choices, const RelayConfig& config, SetupResult& result) {
  install({network_to_write(result.network, choices),
           config_to_write(result.config_file, relay_config_text(choices))},
          choices, result);
  share_updates(choices.places, config.common);
  result.network = load_network(config.common).current();
}

}  // namespace

SetupResult found_network(const std::string& name, NodeChoices choices) {
  choices.authority = true;
  SetupResult result;
  const RelayConfig config = prepare_relay(choices, result);
  result.network = {name, {*result.authority}};
  finish_relay(choices, config, result);
  return result;
}

SetupResult set_up_relay(const Network& network, NodeChoices choices) {
  SetupResult result{network};
  const RelayConfig config = prepare_relay(choices, result);
  finish_relay(choices, config, result);
  return result;
}

SetupResult set_up_client(const Network& network, const NodeChoices& choices) {
  SetupResult result{network, choices.places.client_config()};
  const std::string text = client_config_text(choices);
  check_options(text, result.config_file, [](const YamlNode& file) {
    if (const auto dns = file.optional("dns")) read_endpoints(dns->required("upstream"), kDnsPort, 8);
  });
  const auto common = [&] { return read_common_config(load_yaml(result.config_file), "spindrift"); };
  // A config that its owner has added to stays, unless it must change.
  const bool stays =
      choices.upstream.empty() && choices.state_dir.empty() && fs::exists(result.config_file) &&
      common().network_file.lexically_normal() == choices.places.network_file().lexically_normal();
  install(
      {network_to_write(network, choices), stays ? std::nullopt : config_to_write(result.config_file, text)},
      choices, result);
  share_updates(choices.places, common());
  result.network = load_network(common()).current();
  return result;
}

std::optional<NetworkHistory> local_network(const Places& places) {
  std::optional<NetworkHistory> newest;
  for (const auto& [file, program] : {std::pair{places.relay_config(), "spindrift-relay"},
                                      std::pair{places.client_config(), "spindrift"}}) {
    if (!fs::exists(file)) continue;
    NetworkHistory history = load_network(read_common_config(load_yaml(file), program));
    const bool newer = newest && history.current().name == newest->current().name &&
                       history.current().serial > newest->current().serial;
    if (!newest || newer) newest.emplace(std::move(history));
  }
  return newest;
}

}  // namespace spindrift
