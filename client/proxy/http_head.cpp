#include "client/proxy/http_head.hpp"

#include <algorithm>
#include <set>

#include "core/base/text.hpp"

namespace spindrift {
namespace {

// Takes what comes before the separator, and the separator, off the front of `text`.
std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view taken = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), taken.size() + 1));
  return taken;
}

std::string_view take_line(std::string_view& text) {
  const std::string_view line = take_until(text, '\n');
  return line.ends_with('\r') ? line.substr(0, line.size() - 1) : line;
}

std::string_view without_blanks(std::string_view text) {
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(" \t")));
  return text.substr(0, text.find_last_not_of(" \t") + 1);
}

bool is_http_token(std::string_view text) {
  const auto allowed = [](char c) {
    return c > ' ' && c < 0x7f && std::string_view{"\"(),/:;<=>?@[\\]{}"}.find(c) == std::string_view::npos;
  };
  return !text.empty() && std::ranges::all_of(text, allowed);
}

bool has_controls(std::string_view text) {
  return std::ranges::any_of(text, [](unsigned char c) { return (c < ' ' && c != '\t') || c == 0x7f; });
}

}  // namespace

std::optional<std::size_t> HttpHead::end_in(std::string_view text, std::size_t searched) {
  for (std::size_t at = searched - std::min<std::size_t>(searched, 2); at < text.size(); ++at) {
    if (text.substr(at).starts_with("\n\n")) return at + 2;
    if (text.substr(at).starts_with("\n\r\n")) return at + 3;
  }
  return std::nullopt;
}

std::optional<HttpHead> HttpHead::parse(std::string_view text) {
  std::string_view line = take_line(text);
  if (has_controls(line) || line.find('\t') != std::string_view::npos) return std::nullopt;
  HttpHead head;
  head.method = take_until(line, ' ');
  head.target = take_until(line, ' ');
  head.version = line;
  if (!is_http_token(head.method) || (head.version != "HTTP/1.1" && head.version != "HTTP/1.0"))
    return std::nullopt;
  for (line = take_line(text); !line.empty(); line = take_line(text)) {
    if (has_controls(line) || line.find(':') == std::string_view::npos) return std::nullopt;
    const std::string_view name = take_until(line, ':');
    if (!is_http_token(name) || head.fields.size() == kMostFields) return std::nullopt;
    head.fields.push_back({name, without_blanks(line)});
  }
  return head;
}

std::vector<std::string_view> HttpHead::values_of(std::string_view name) const {
  std::vector<std::string_view> values;
  for (const Field& field : fields) {
    if (to_lower(field.name) == name) values.push_back(field.value);
  }
  return values;
}

std::string HttpHead::end_to_end_fields() const {
  std::set<std::string> dropped{"host", "connection", "keep-alive", "te", "trailer", "upgrade"};
  for (std::string_view list : values_of("connection")) {
    while (!list.empty()) dropped.insert(to_lower(without_blanks(take_until(list, ','))));
  }
  dropped.erase("content-length");  // Or the body would be read as a second request.
  std::string lines;
  for (const Field& field : fields) {
    const std::string name = to_lower(field.name);
    if (dropped.contains(name) || name.starts_with("proxy-")) continue;
    lines.append(field.name).append(": ").append(field.value).append("\r\n");
  }
  return lines;
}

}  // namespace spindrift
