#include <algorithm>

#include "client/cli/phrases.hpp"
#include "client/cli/render.hpp"

namespace spindrift {
namespace {
using nlohmann::json;
using TableRow = std::vector<std::string>;

// Nothing if there is only the heading.
std::string table(const std::vector<TableRow>& rows) {
  if (rows.size() < 2) return "";
  std::vector<std::size_t> widths(rows.front().size());
  for (const TableRow& cells : rows) {
    for (std::size_t i = 0; i < widths.size(); ++i) widths[i] = std::max(widths[i], cells.at(i).size());
  }
  std::string text;
  for (const TableRow& cells : rows) {
    std::string line;
    for (std::size_t i = 0; i < widths.size(); ++i) line += fmt::format("{:<{}}  ", cells[i], widths[i]);
    text += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
  }
  return text;
}

std::string labelled(std::string_view label, const std::string& value) {
  return value.empty() ? "" : fmt::format("{} {}", label, value);
}

std::string exit_notes(const json& exit) {
  const std::optional<double> cap = number_field(exit, "bandwidth_kbit");
  return join_present(
      {word_if(exit, "in_use", "in use"), labelled("ports", list_text(exit, "ports")),
       labelled("allows", list_text(exit, "allow")), labelled("refuses", list_text(exit, "refuse")),
       labelled("at most", cap > 0 ? rate_text(cap, 1000) : "")},
      "; ");
}

}  // namespace

std::string render_exits(const json& list) {
  std::vector<TableRow> rows{{"NAME", "ID", "ADDRESS", "CAPACITY", "MODE", "CARRIES", "NOTES"}};
  for (const json& exit : list_field(list, "exits")) {
    rows.push_back({text_field(exit, "name"), text_field(exit, "relay"), text_field(exit, "address"),
                    rate_text(number_field(exit, "capacity_kbit"), 1000), text_field(exit, "mode"),
                    join_present({list_text(exit, "protocols"), word_if(exit, "ipv4", "IPv4"),
                                  word_if(exit, "ipv6", "IPv6")},
                                 ", "),
                    exit_notes(exit)});
  }
  return table(rows);
}

std::string render_relays(const json& list) {
  std::vector<TableRow> rows{{"ID", "ADDRESS", "CAPACITY", "CAN BE"}};
  for (const json& relay : list_field(list, "relays")) {
    rows.push_back({text_field(relay, "relay"), text_field(relay, "address"),
                    rate_text(number_field(relay, "capacity_kbit"), 1000),
                    join_present({word_if(relay, "guard", "guard"), word_if(relay, "exit", "exit")}, ", ")});
  }
  return table(rows);
}

std::string render_settings(const json& result) {
  std::vector<TableRow> rows{{"KEY", "VALUE", "FROM"}};
  for (const auto& [key, setting] : field(result, "settings").items())
    rows.push_back({displayable(key), text_field(setting, "value"), text_field(setting, "source")});
  return table(rows);
}

}  // namespace spindrift
