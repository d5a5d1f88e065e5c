#include "client/control/redact.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "core/base/text.hpp"

namespace spindrift {
namespace {
using nlohmann::json;
using Words = std::set<std::string, std::less<>>;

constexpr std::string_view kHidden = "[hidden]";
constexpr std::size_t kRelayIdLetters = 12;
constexpr std::size_t kLongestPlainWord = 20;

bool is_among(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::find(words, word) != words.end();
}

bool holds_sentences(std::string_view key) { return is_among(key, {"detail", "remedy", "warnings", "log"}); }

bool is_harmless(std::string_view key, std::string_view value) {
  return is_among(key, {"state", "step", "network_source", "role", "protection", "method", "mode", "profile",
                        "source", "verdict", "title", "id", "flags", "cli_version", "daemon_version"}) ||
         is_among(value, {"", "none", "auto", "off", "all", "proxy", "true", "false", "fast", "balanced",
                          "strict", "debug", "info", "warning", "error", "spindrift0"});
}

void for_each_text(json& value, const std::string& key,
                   const std::function<void(const std::string&, std::string&)>& visit) {
  if (value.is_string()) visit(key, value.get_ref<std::string&>());
  if (!value.is_structured()) return;
  for (const auto& item : value.items())
    for_each_text(item.value(), value.is_object() ? item.key() : key, visit);
}

bool is_log_time(std::string_view word) {
  return word.size() == 24 && word[10] == 'T' && word.back() == 'Z' && word[13] == ':';
}

bool could_identify(std::string_view word) {
  if (is_log_time(word) || is_among(word, {".anon", "/dev/net/tun", "/etc/resolv.conf", "/etc/nsswitch.conf",
                                           "dns.hook", SPINDRIFT_VERSION}))
    return false;
  const auto is_hex = [](unsigned char c) { return std::isxdigit(c) != 0; };
  return word.find_first_of("./:@") != std::string_view::npos || word.size() > kLongestPlainWord ||
         (word.size() >= kRelayIdLetters && std::ranges::all_of(word, is_hex));
}

std::string redacted_sentences(std::string_view text, const Words& hidden) {
  std::string kept;
  while (!text.empty()) {
    // The project's messages quote what a user chose.
    const std::size_t end = text.front() == '"' ? std::min(text.find('"', 1), text.size() - 1) + 1
                                                : text.find_first_of(" ,;()`'\"");
    std::string_view word = text.substr(0, end);
    // Its punctuation, but not the end of an IPv6 prefix.
    if (word.size() > 1 && word.back() == '.') word.remove_suffix(1);
    if (word.size() > 1 && word.back() == ':' && !word.ends_with("::")) word.remove_suffix(1);
    const bool hides = word.size() > 1 && (word.front() == '"' || could_identify(word));
    if (word.empty()) word = text.substr(0, 1);
    kept += hides || hidden.contains(to_lower(word)) ? kHidden : word;
    text.remove_prefix(word.size());
  }
  return kept;
}

}  // namespace

json redacted(json report) {
  // A relay is public, so an unusual port could name this machine.
  if (const json::json_pointer port{"/status/relay_settings/port"}; report.contains(port))
    report[port] = kHidden;
  Words hidden;
  for_each_text(report, "", [&](const std::string& key, std::string& text) {
    if (holds_sentences(key) || is_harmless(key, text)) return;
    hidden.insert(to_lower(text));
    text = kHidden;
  });
  for_each_text(report, "", [&](const std::string& key, std::string& text) {
    if (holds_sentences(key)) text = redacted_sentences(text, hidden);
  });
  return report;
}

}  // namespace spindrift
