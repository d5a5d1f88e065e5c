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

bool is_http_version(std::string_view text) { return text == "HTTP/1.1" || text == "HTTP/1.0"; }

std::optional<HttpHead::Field> parse_field(std::string_view line) {
  if (has_controls(line) || line.find(':') == std::string_view::npos) return std::nullopt;
  const std::string_view name = take_until(line, ':');
  if (!is_http_token(name)) return std::nullopt;
  return HttpHead::Field{name, without_blanks(line)};
}

}  // namespace

std::optional<std::size_t> HttpHead::end_in(std::string_view text, std::size_t searched) {
  for (std::size_t at = searched - std::min<std::size_t>(searched, 2); at < text.size(); ++at) {
    if (text.substr(at).starts_with("\n\n")) return at + 2;
    if (text.substr(at).starts_with("\n\r\n")) return at + 3;
  }
  return std::nullopt;
}

std::optional<HttpHead> HttpHead::parse_request(std::string_view text) {
  HttpHead head;
  std::string_view line = head.first_line = take_line(text);
  if (has_controls(line) || line.find('\t') != std::string_view::npos) return std::nullopt;
  head.method = take_until(line, ' ');
  head.target = take_until(line, ' ');
  head.version = line;
  if (!is_http_token(head.method) || !is_http_version(head.version)) return std::nullopt;
  for (line = take_line(text); !line.empty(); line = take_line(text)) {
    const std::optional<Field> field = parse_field(line);
    if (!field || head.fields.size() == kMostFields) return std::nullopt;
    head.fields.push_back(*field);
  }
  return head;
}

std::optional<HttpHead> HttpHead::parse_response(std::string_view text) {
  HttpHead head;
  std::string_view line = head.first_line = take_line(text);
  head.version = take_until(line, ' ');
  const std::string_view code = take_until(line, ' ');
  head.status = static_cast<unsigned>(parse_number(code, 999).value_or(0));
  if (has_controls(line) || !is_http_version(head.version) || code.size() != 3 || head.status < 100)
    return std::nullopt;
  for (line = take_line(text); !line.empty(); line = take_line(text)) {
    if (head.fields.size() == kMostFields) return std::nullopt;
    if (const std::optional<Field> field = parse_field(line)) head.fields.push_back(*field);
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
  // The body is passed on as it is, so its framing stays.
  dropped.erase("content-length");
  dropped.erase("transfer-encoding");
  std::string lines;
  for (const Field& field : fields) {
    const std::string name = to_lower(field.name);
    if (dropped.contains(name) || name.starts_with("proxy-")) continue;
    lines.append(field.name).append(": ").append(field.value).append("\r\n");
  }
  return lines;
}

}  // namespace spindrift
