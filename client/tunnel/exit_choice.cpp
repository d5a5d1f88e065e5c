#include "client/tunnel/exit_choice.hpp"

#include "core/base/text.hpp"
#include "core/base/user_error.hpp"

namespace spindrift {

ExitChoice ExitChoice::parse(std::string_view text) {
  const std::string words = to_lower(text);
  if (words == "off") return {};
  if (words == "auto") return {Kind::kAuto};
  const std::size_t at = words.find('@');
  ExitChoice choice{Kind::kNamed, words.substr(0, at)};
  const bool is_id =
      choice.name.size() == 12 && choice.name.find_first_not_of("0123456789abcdef") == words.npos;
  if (!is_id && !ExitPolicy::is_name(choice.name))
    throw UserError{"this cannot name an exit; give auto, off, or a name from `spindrift exit list`"};
  if (at == words.npos) return choice;
  const std::optional<Bytes> key = from_base32(words.substr(at + 1));
  if (!key || key->size() != sizeof(VerifyKey))
    throw UserError{"what follows @ is not an exit's key; copy it from `spindrift exit list --json`"};
  copy_bytes(*key, choice.key.emplace());
  return choice;
}

std::string ExitChoice::to_string() const { return key ? name + '@' + to_base32(*key) : shown(); }

std::string ExitChoice::shown() const {
  if (kind == Kind::kNamed) return name;
  return kind == Kind::kAuto ? "auto" : "off";
}

std::vector<const Relay*> ExitChoice::matches(const RelayTable& relays) const {
  std::vector<const Relay*> exits = relays.exits();
  std::erase_if(exits, [&](const Relay* exit) {
    if (kind != Kind::kNamed) return is_off();
    if (key) return exit->listing.identity != *key;
    return exit->descriptor->exit->name != name && spindrift::to_string(exit->id()) != name;
  });
  return exits;
}

}  // namespace spindrift
