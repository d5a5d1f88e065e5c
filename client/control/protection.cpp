#include "client/control/protection.hpp"

#include <nlohmann/json.hpp>

#include "client/control/fields.hpp"

namespace spindrift {
namespace {

std::string exceptions_text(const nlohmann::json& status) {
  const bool lan = flag_field(status, "lan").value_or(false);
  if (list_field(status, "bypass").empty()) return lan ? " The LAN is reached directly." : "";
  return std::string{lan ? " The LAN and what" : " What"} + " `bypass` lists " + (lan ? "are" : "is") +
         " reached directly.";
}

std::string unjoined_text(const nlohmann::json& status) {
  if (!status.contains("protection")) return "Spindrift is in no network, and hides nothing.";
  if (text_field(status, "protection") != "blocked")
    return "Spindrift is in no network: traffic is NOT hidden.";
  return std::string{
             "Spindrift is in no network, and traffic is BLOCKED. To lift the block, run `spindrift down`"} +
         (flag_field(status, "lockdown").value_or(false) ? " and `spindrift set lockdown false`." : ".");
}

std::string protection_rule_text(const nlohmann::json& status) {
  if (text_field(status, "state") == "unjoined") return unjoined_text(status);
  const std::string protection = text_field(status, "protection");
  const bool lockdown = flag_field(status, "lockdown").value_or(false);
  if (protection == "exit") return "Ordinary traffic and names go through the exit, and are hidden.";
  if (protection == "blocked") {
    if (text_field(status, "state") == "off") {
      return lockdown
                 ? "Traffic is BLOCKED by lockdown. Run `spindrift up`, or `spindrift set lockdown false`."
                 : "Traffic is BLOCKED. Run `spindrift up`, or `spindrift down` to lift the block.";
    }
    if (text_field(field(status, "exit"), "state") == "working") {
      return "The proxy and `spindrift run` use the exit. Other ordinary traffic is BLOCKED by lockdown.";
    }
    if (text_field(field(status, "exit"), "state") == "off") {
      return "Ordinary traffic is BLOCKED by lockdown. Run `spindrift exit set auto`, or `spindrift set "
             "lockdown false`.";
    }
    return std::string{
               "Ordinary traffic is BLOCKED until the exit works. To lift the block, run "
               "`spindrift exit set off`"} +
           (lockdown ? " and `spindrift set lockdown false`." : ".");
  }
  if (protection == "proxy") {
    return "Only .anon, the proxy and `spindrift run` are hidden. Other ordinary traffic is NOT hidden.";
  }
  if (protection == "anon_only") {
    return "Only .anon is hidden: ordinary traffic is NOT hidden. To hide it, run `spindrift exit set auto`.";
  }
  if (text_field(status, "state") == "off")
    return "Spindrift is down: traffic is NOT hidden. Run `spindrift up`.";
  return "Unless an exit is set, ordinary traffic is NOT hidden. Operators can see whether one is.";
}

}  // namespace

std::string protection_text(const nlohmann::json& status) {
  const bool has_kill_switch = flag_field(status, "kill_switch").value_or(false);
  return protection_rule_text(status) + (has_kill_switch ? exceptions_text(status) : "");
}

}  // namespace spindrift
