#include "client/daemon/preferences.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/text.hpp"
#include "core/base/user_error.hpp"

namespace spindrift {
namespace {

using Choices = std::initializer_list<std::string_view>;

bool is_one_of(std::string_view word, Choices words) { return std::ranges::count(words, word) > 0; }
bool says_yes(std::string_view word) { return is_one_of(word, {"true", "yes", "on"}); }
bool says_no(std::string_view word) { return is_one_of(word, {"false", "no", "off", "none"}); }

std::string checked_word(std::string word, Choices words) {
  if (!is_one_of(word, words)) throw UserError{fmt::format("this must be one of {}", fmt::join(words, ", "))};
  return word;
}

bool switch_from(std::string_view word) {
  if (!says_yes(word) && !says_no(word)) throw UserError{"this must be true or false"};
  return says_yes(word);
}

IpPrefix bypass_from(const std::string& word) {
  const std::optional<IpAddress> lone = IpAddress::parse(word);
  const std::optional<IpPrefix> prefix =
      lone ? IpPrefix{*lone, lone->is_v4() ? 32U : 128U} : IpPrefix::parse(word);
  if (!prefix) throw UserError{fmt::format("{} is not an address or a subnet such as 192.0.2.0/24", word)};
  if (prefix->length == 0)
    throw UserError{"this would bypass the exit for everything; use `spindrift exit set off`"};
  IpPrefix subnet = *prefix;
  const unsigned first_host_bit = (subnet.address.is_v4() ? 96 : 0) + subnet.length;
  for (unsigned bit = first_host_bit; bit < 128; ++bit) subnet.address.bytes[bit / 8] &= ~(0x80U >> bit % 8);
  if (subnet != *prefix) {
    throw UserError{fmt::format("{} names a host within a subnet; write {} for all of it, or {} for the one",
                                word, subnet.to_string(), prefix->address.to_string())};
  }
  return subnet;
}

std::vector<IpPrefix> bypasses_from(const std::string& text) {
  std::vector<IpPrefix> prefixes;
  if (says_no(text)) return prefixes;
  for (std::size_t at = text.find_first_not_of(", "); at != std::string::npos;) {
    const std::size_t end = text.find_first_of(", ", at);
    if (prefixes.size() == Preferences::kMostBypassed)
      throw UserError{fmt::format("at most {} subnets may bypass the exit; merge some", prefixes.size())};
    prefixes.push_back(bypass_from(text.substr(at, end - at)));
    at = text.find_first_not_of(", ", end);
  }
  return prefixes;
}

std::optional<Endpoint> proxy_from(const std::string& word) {
  if (says_no(word)) return std::nullopt;
  const Endpoint usual = Preferences{}.proxy.value_or(Endpoint{});
  if (says_yes(word)) return usual;
  const std::string host = usual.address.to_string();
  const std::optional<Endpoint> endpoint =
      Endpoint::parse(parse_number(word, 0xffff)       ? host + ':' + word
                      : word.starts_with("localhost:") ? host + word.substr(word.find(':'))
                                                       : word,
                      usual.port);
  if (!endpoint) throw UserError{"this must be off, a port, or an address and port such as 127.0.0.1:7338"};
  const IpAddress& address = endpoint->address;
  if (address.is_v4() ? address.v4_value() >> 24U != 127 : address != IpAddress::parse("::1"))
    throw UserError{
        "the proxy admits anyone who can reach it, so it listens only on loopback; use 127.0.0.1"};
  return endpoint;
}

Profile profile_from(const std::string& word) {
  checked_word(word, {kFastProfile.name, kBalancedProfile.name, kStrictProfile.name});
  if (word == kFastProfile.name) return kFastProfile;
  return word == kStrictProfile.name ? kStrictProfile : kBalancedProfile;
}

[[noreturn]] void refuse_setting(std::string_view key) {
  throw UserError{
      fmt::format("there is no setting {}; the settings are {}", key, fmt::join(Preferences::kKeys, ", "))};
}

}  // namespace

void Preferences::set(std::string_view key, std::string_view text) {
  const std::string word = to_lower(text);
  if (key == "exit") {
    if (says_yes(word) || word == "default")
      throw UserError{"this must be auto, off, or a name from `spindrift exit list`"};
    exit = says_no(word) ? ExitChoice{} : ExitChoice::parse(word);
  } else if (key == "exit_for") {
    exit_for_all = checked_word(word, {"all", "proxy"}) == "all";
  } else if (key == "lan") {
    lan = switch_from(word);
  } else if (key == "bypass") {
    bypass = bypasses_from(word);
  } else if (key == "lockdown") {
    lockdown = switch_from(word);
  } else if (key == "proxy") {
    proxy = proxy_from(word);
  } else if (key == "profile") {
    profile = profile_from(word);
  } else if (key == "log_level") {
    log_level = checked_word(word, {"debug", "info", "warning", "error"});
  } else {
    refuse_setting(key);
  }
}

std::string Preferences::get(std::string_view key) const {
  if (key == "exit") return exit.to_string();
  if (key == "exit_for") return exit_for_all ? "all" : "proxy";
  if (key == "lan") return fmt::to_string(lan);
  if (key == "lockdown") return fmt::to_string(lockdown);
  if (key == "proxy") return proxy ? proxy->to_string() : "off";
  if (key == "profile") return std::string{profile.name};
  if (key == "log_level") return log_level;
  if (key != "bypass") refuse_setting(key);
  std::string list;
  for (const IpPrefix& prefix : bypass) list += (list.empty() ? "" : ",") + prefix.to_string();
  return list.empty() ? "none" : list;
}

}  // namespace spindrift
