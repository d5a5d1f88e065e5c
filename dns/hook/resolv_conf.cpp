#include "dns/hook/resolv_conf.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <sstream>

#include "core/base/text.hpp"
#include "core/base/user_error.hpp"

namespace spindrift {
namespace {

constexpr std::size_t kMostServers = 16;
constexpr std::size_t kMostSearchDomains = 32;
constexpr unsigned kRecordVersion = 1;
constexpr std::string_view kOurComment = "#spindrift";
constexpr std::string_view kBanner =
    "#spindrift: this file is put back when spindriftd stops, or by `spindrift cleanup`.\n";
constexpr std::string_view kRecord = "#spindrift-was ";
constexpr std::string_view kDisabled = "#spindrift-off ";
constexpr std::array<std::string_view, 3> kKindNames{"missing", "file", "link"};

// Each with its newline, if it has one.
std::vector<std::string_view> lines_of(std::string_view text) {
  std::vector<std::string_view> lines;
  for (; !text.empty(); text.remove_prefix(lines.back().size())) {
    lines.push_back(text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1));
  }
  return lines;
}

std::vector<std::string> words_of(std::string_view line) {
  std::istringstream stream{std::string{line.substr(0, line.find_first_of("#;"))}};
  std::vector<std::string> words;
  for (std::string word; stream >> word;) words.push_back(word);
  return words;
}

std::optional<std::string> server_in(std::string_view line) {
  const auto words = words_of(line);
  return words.size() > 1 && words[0] == "nameserver" ? std::optional{words[1]} : std::nullopt;
}

std::vector<std::string> domains_among(std::span<const std::string> words) {
  std::vector<std::string> domains;
  for (std::string_view word : words.first(std::min(words.size(), kMostSearchDomains))) {
    if (word.ends_with('.')) word.remove_suffix(1);
    if (!word.empty()) domains.push_back(to_lower(word));
  }
  return domains;
}

ResolvConf read_record(std::string_view record, std::string& server) {
  std::istringstream fields{std::string{record}};
  ResolvConf original;
  unsigned version = 0;
  std::string kind;
  fields >> version >> server >> kind >> std::oct >> original.mode >> std::dec >> original.user >>
      original.group;
  const auto* const known = std::ranges::find(kKindNames, kind);
  original.kind = static_cast<ResolvConf::Kind>(known - kKindNames.begin());
  if (original.kind == ResolvConf::Kind::kLink) std::getline(fields.ignore(), original.target);
  if (!fields || version != kRecordVersion || known == kKindNames.end()) {
    throw UserError{
        "resolv.conf was hooked by another version of Spindrift, or its #spindrift-was line was changed. Run "
        "that version's `spindrift cleanup`, or write the file afresh."};
  }
  return original;
}

}  // namespace

SystemResolvers parse_resolv_conf(std::string_view text) {
  SystemResolvers found;
  for (const std::string_view line : lines_of(text)) {
    const auto words = words_of(line);
    if (words.size() < 2) continue;
    if (words[0] == "search" || words[0] == "domain") {
      found.search_domains = domains_among(std::span{words}.subspan(1));
    } else if (const auto address = IpAddress::parse(words[1]); address && words[0] == "nameserver") {
      const Endpoint server{*address, kStandardDnsPort};
      if (found.servers.size() < kMostServers && std::ranges::count(found.servers, server) == 0)
        found.servers.push_back(server);
    }
  }
  return found;
}

bool names_only(std::string_view text, const IpAddress& server) {
  bool named = false;
  for (const std::string_view line : lines_of(text)) {
    const auto word = server_in(line);
    if (word && IpAddress::parse(*word) != server) return false;
    named = named || word.has_value();
  }
  return named;
}

std::string hooked_text(const ResolvConf& original, const IpAddress& server) {
  if (original.target.find('\n') != std::string::npos) {
    throw UserError{"resolv.conf is a link to a name with a line break in it. Rename that file."};
  }
  std::string text =
      fmt::format("{0}{1}{2} {3} {4} {5:o} {6} {7}{8}{9}\nnameserver {3}\n", kBanner, kRecord, kRecordVersion,
                  server.to_string(), kKindNames.at(static_cast<std::size_t>(original.kind)), original.mode,
                  original.user, original.group, original.target.empty() ? "" : " ", original.target);
  for (const std::string_view line : lines_of(original.text)) {
    if (line.starts_with(kOurComment) || server_in(line)) text += kDisabled;
    text += line;
  }
  return text;
}

std::optional<ResolvConf> unhooked(std::string_view text) {
  const auto lines = lines_of(text);
  const auto record = std::ranges::find_if(lines, [](auto line) { return line.starts_with(kRecord); });
  if (record == lines.end()) return std::nullopt;
  std::string server;
  ResolvConf original = read_record(record->substr(kRecord.size()), server);
  for (const std::string_view line : lines) {
    if (line.starts_with(kDisabled)) {
      original.text += line.substr(kDisabled.size());
    } else if (!line.starts_with(kOurComment) && server_in(line) != server) {
      original.text += line;
    }
  }
  if (original.kind == ResolvConf::Kind::kMissing && !original.text.empty())
    original.kind = ResolvConf::Kind::kFile;
  return original;
}

}  // namespace spindrift
