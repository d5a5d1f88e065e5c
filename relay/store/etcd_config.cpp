#include "relay/store/etcd_config.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/base/address.hpp"
#include "core/base/text.hpp"

namespace spindrift {
namespace {

constexpr std::size_t kMostEndpoints = 16;
constexpr std::size_t kLongestPrefix = 200;
constexpr std::uint16_t kEtcdPort = 2379;

bool take_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

bool is_host_name(std::string_view text) {
  return text.find_first_not_of("0123456789.") != std::string_view::npos &&
         text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789.-") == std::string_view::npos;
}

EtcdEndpoint read_endpoint(const YamlNode& node) {
  const std::string lower = to_lower(node.text());
  std::string_view text = lower;
  const bool tls = !take_prefix(text, "http://");
  if (tls) take_prefix(text, "https://");
  if (text.ends_with('/')) text.remove_suffix(1);
  if (text.ends_with(']') && take_prefix(text, "[")) text.remove_suffix(1);

  const std::optional<Endpoint> numeric = Endpoint::parse(text, kEtcdPort);
  if (!tls && !(numeric && numeric->address.is_loopback()))
    node.refuse("plain http is only for 127.0.0.1 or [::1]; use https, with `ca`, `certificate` and `key`");
  if (numeric) {
    const std::string host = numeric->address.to_string();
    return {tls, numeric->address.is_v4() ? host : "[" + host + "]", numeric->port};
  }
  const std::string_view name = text.substr(0, text.find(':'));
  const std::uint64_t port =
      name == text ? kEtcdPort : parse_number(text.substr(name.size() + 1), 0xffff).value_or(0);
  if (!is_host_name(name) || port == 0)
    node.refuse("this is not the URL of one etcd member; list each one like https://10.0.0.1:2379");
  return {tls, std::string{name}, static_cast<std::uint16_t>(port)};
}

}  // namespace

std::string EtcdEndpoint::url() const {
  return fmt::format("{}://{}:{}", tls ? "https" : "http", host, port);
}

EtcdConfig read_etcd_config(const YamlNode& etcd) {
  etcd.allow_keys({"endpoints", "ca", "certificate", "key", "prefix"});
  EtcdConfig config;
  const YamlNode endpoints = etcd.required("endpoints");
  for (const YamlNode& node : endpoints.items()) config.endpoints.push_back(read_endpoint(node));
  if (config.endpoints.empty() || config.endpoints.size() > kMostEndpoints)
    endpoints.refuse(fmt::format("list from 1 to {} of the cluster's members", kMostEndpoints));
  if (std::ranges::any_of(config.endpoints, &EtcdEndpoint::tls)) {
    config.ca = etcd.required("ca").path();
    config.certificate = etcd.required("certificate").path();
    config.key = etcd.required("key").path();
  } else if (etcd.optional("ca") || etcd.optional("certificate") || etcd.optional("key")) {
    endpoints.refuse("plain http uses no certificates; write https, or remove `ca`, `certificate` and `key`");
  }
  if (const auto node = etcd.optional("prefix")) {
    config.prefix = node->text();
    if (config.prefix.size() > kLongestPrefix)
      node->refuse(fmt::format("the prefix is too long; keep it to {} bytes", kLongestPrefix));
    if (!config.prefix.ends_with('/')) config.prefix += '/';
  }
  return config;
}

}  // namespace spindrift
