#include "client/cli/steps.hpp"

#include "client/cli/phrases.hpp"

namespace spindrift {
using nlohmann::json;

std::optional<WaitProgress::Step> step_to_connect(const json& status) {
  const std::string state = text_field(status, "state");
  if (state == "connected" || state == "listed") return std::nullopt;
  if (state == "off") return {{"Spindrift is down.", "It stays so until `spindrift up`."}};
  if (state == "unjoined")
    return {{"Spindrift is in no network.", "It stays so until `spindrift join INVITATION`."}};
  const std::string detail = text_field(status, "detail");
  return {{detail.empty() ? "The daemon is " + state + '.' : detail,
           "Check that this machine is online and may send UDP; `spindrift doctor` says more."}};
}

std::optional<WaitProgress::Step> step_to_publish(const json& status) {
  if (auto step = step_to_connect(status)) return step;
  for (const json& service : list_field(status, "services")) {
    if (text_field(service, "state") == "published") continue;
    return {{join_present({"Publishing " + text_field(service, "name") + '.', text_field(service, "detail")},
                          " "),
             "A claim costs a puzzle, and needs most of the authorities; see `spindrift service list`."}};
  }
  return std::nullopt;
}

std::optional<WaitProgress::Step> step_to_reach_exit(const json& status) {
  const json& exit = field(status, "exit");
  const std::string state = text_field(exit, "state");
  if (state == "working") return std::nullopt;
  if (auto step = step_to_connect(status)) return step;
  if (state == "off" || state.empty()) return std::nullopt;
  const std::string name = text_field(exit, "name");
  const std::string detail = text_field(exit, "detail");
  const std::string doing = name.empty() ? "Looking for an exit." : "Trying the exit " + name + '.';
  return {{detail.empty() ? doing : detail,
           "`spindrift exit list` shows the exits, and `spindrift exit set auto` takes any that works."}};
}

}  // namespace spindrift
