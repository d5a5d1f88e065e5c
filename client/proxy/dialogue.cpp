#include "client/proxy/dialogue.hpp"

#include "core/base/text.hpp"

namespace spindrift {

std::unique_ptr<Dialogue> Dialogue::beginning_with(std::uint8_t first_byte) {
  return first_byte == 4 || first_byte == 5 ? socks_dialogue() : http_dialogue();
}

std::string isolation_of(std::string_view user, std::string_view password) {
  if (user.empty() && password.empty()) return {};
  return std::to_string(user.size()).append(":").append(user).append(password);
}

std::optional<std::string> proxied_host(std::string_view text) {
  if (text.starts_with('[') && text.ends_with(']')) text = text.substr(1, text.size() - 2);
  if (text.ends_with('.')) text.remove_suffix(1);
  if (!Errand::is_host(text)) return std::nullopt;
  if (const std::optional<IpAddress> address = IpAddress::parse(text)) return address->to_string();
  // An empty label could make a .anon name look like one for the exit.
  const bool has_empty_label = text.empty() || text.starts_with('.') || text.ends_with('.') ||
                               text.find("..") != std::string_view::npos;
  if (has_empty_label || text.find(':') != std::string_view::npos) return std::nullopt;
  return to_lower(text);
}

}  // namespace spindrift
