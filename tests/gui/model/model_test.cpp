#include <gtest/gtest.h>

#include <QJsonArray>
#include <nlohmann/json.hpp>

#include "client/control/client.hpp"
#include "gui/model/forms.hpp"
#include "gui/model/overview.hpp"
#include "gui/model/path_layout.hpp"
#include "gui/model/rate_history.hpp"

namespace spindrift::gui {
namespace {

// Of two members with one name, the later counts.
Status status_with(const std::string& changes) {
  return read_status(parse_control_reply(R"({"version": 1, "result": {"role": "client", "instance": "1",
      "state": "connected", "verified": true, "protection": "anon_only", "warnings": [],
      "exit": {"choice": "off", "state": "off"}, )" +
                                         changes + "}}"));
}

Overview told(const std::string& changes) { return overview_of(Sighting{}.then(status_with(changes))); }

TEST(Overview, ClaimsNothingThatNoProbeHasShown) {
  for (const char* state : {"unjoined", "off", "connecting", "connected", "degraded", "newer"}) {
    for (const char* protection : {"off", "anon_only", "proxy", "exit", "blocked", ""}) {
      for (const char* exit : {"off", "connecting", "working", "failing", "unavailable"}) {
        for (const unsigned flags : {0, 1, 2, 3}) {
          const Status status{.role = "client",
                              .state = state,
                              .protection = protection,
                              .for_operator = true,
                              .verified = (flags & 1U) != 0,
                              .kill_switch = (flags & 2U) != 0,
                              .exit = {QString{exit} == "off" ? "off" : "auto", exit}};
          SCOPED_TRACE(testing::Message{} << state << ' ' << protection << ' ' << exit << ' ' << flags);
          const Overview overview = overview_of(Sighting{}.then(status));
          const bool exit_works = status.exit.state == "working";
          const bool says_connected =
              overview.title.startsWith("Connected") || overview.anon.exposure == Exposure::kHidden;
          EXPECT_TRUE(!says_connected || (status.state == "connected" && (*status.verified || exit_works)));
          const bool says_hidden =
              overview.phase == Phase::kEverything || overview.other.exposure == Exposure::kHidden;
          EXPECT_TRUE(!says_hidden || (status.protection == "exit" && status.kill_switch && exit_works));
          EXPECT_TRUE(status.kill_switch || overview.verdict().contains("NOT hidden"));
        }
      }
    }
  }
}

TEST(Overview, NamesTheStepAndTheFault) {
  EXPECT_EQ(told(R"("state": "connecting", "verified": false, "step": "directory")").steps_done, 0);
  EXPECT_EQ(told(R"("state": "connecting", "verified": false, "step": "guards")").steps_done, 1);
  EXPECT_EQ(told(R"("verified": false)").steps_done, 2);
  EXPECT_EQ(told(R"("exit": {"choice": "auto", "state": "connecting"})").steps_done, 3);
  EXPECT_EQ(told(R"("verified": null)").phase, Phase::kMismatch);
  EXPECT_EQ(told(R"("role": "relay")").phase, Phase::kMismatch);
  EXPECT_EQ(told(R"("warnings": null)").phase, Phase::kNotAllowed);
  EXPECT_EQ(overview_of(Sighting{}.then(ControlFailure::Kind::kUntrustedServer)).phase, Phase::kUntrusted);
  EXPECT_TRUE(told(R"("state": 7, "exit": [], "traffic": "x")").is_fault());
}

TEST(Overview, RemembersOnlyEnoughToTellALossFromAStart) {
  const Sighting proven = Sighting{}.then(status_with(R"("kill_switch": true)"));
  const Overview lost = overview_of(proven.then(status_with(R"("verified": false)")));
  EXPECT_EQ(lost.phase, Phase::kDegraded);
  EXPECT_EQ(overview_of(proven.then(status_with(R"("verified": false, "instance": "2")"))).phase,
            Phase::kConnecting);
  const Overview gone = overview_of(proven.then(ControlFailure::Kind::kNotRunning));
  EXPECT_EQ(gone.other.exposure, Exposure::kUnknown);
  EXPECT_TRUE(gone.other.note.contains("kill switch"));
  EXPECT_TRUE(is_worth_telling(overview_of(proven), gone));
  EXPECT_FALSE(is_worth_telling(gone, gone));
  EXPECT_FALSE(is_worth_telling(overview_of({}), lost));
}

TEST(Forms, ExplainWhatTheDaemonWouldRefuse) {
  const std::vector<HostedService> existing{{.name = "mine.anon"}};
  for (const char* good : {"", "a.anon", " WWW.My-Site.anon. "})
    EXPECT_TRUE(new_name_problem(good, existing).isEmpty()) << good;
  for (const QString& bad :
       QStringList{"anon", ".anon", "a..anon", "-a.anon", "a b.anon", "é.anon", "a.com", "Mine.anon",
                   QString{48, 'a'} + ".anon", QString{"a."}.repeated(99) + "anon"})
    EXPECT_FALSE(new_name_problem(bad, existing).isEmpty()) << qPrintable(bad);
  for (const char* bad : {"", "0", "65536", "+80", "8 0", "4294967376"})
    EXPECT_FALSE(port_problem(bad).isEmpty()) << bad;
  EXPECT_TRUE(port_problem(" 65535 ").isEmpty());
  for (const char* bad : {"x", "-1", "0.01", "nan", "inf", "1,500"})
    EXPECT_FALSE(read_bandwidth(bad).problem.isEmpty()) << bad;
  EXPECT_EQ(read_quota(limit_text(1234.5)).value, 1234.5);
  QJsonObject unnamed = publish_arguments(" ", "08080", "80", true);
  const QString label = unnamed.take("label").toString();
  EXPECT_TRUE(label.startsWith("port-8080-") && label_problem(label).isEmpty());
  EXPECT_TRUE(label != publish_arguments("", "8080", "80", true)["label"].toString());
  EXPECT_TRUE((unnamed == QJsonObject{{"ports", QJsonArray{"80/tcp=127.0.0.1:8080"}}, {"private", true}}));
}

TEST(Overview, WarnsWhileNamesCanLeak) {
  const auto names = [](const std::string& dns) {
    return told(R"("interface": "anon0", "dns": )" + dns).anon.exposure;
  };
  EXPECT_EQ(names(R"({"method": "file"})"), Exposure::kHidden);
  EXPECT_EQ(names(R"({"method": "none"})"), Exposure::kNamesLeak);
  EXPECT_EQ(names(R"({"method": "file", "detail": "another program rewrites it"})"), Exposure::kNamesLeak);
}

TEST(RateHistory, KeepsAMinuteAndSurvivesARestart) {
  RateHistory history;
  for (std::uint64_t second = 0; second <= 200; second += 2)
    history.add(RateHistory::Time(second),
                {.instance = "1", .bytes_sent = 100 * second, .bytes_received = 30'000 * second});
  EXPECT_EQ(history.samples().size(), 31U);
  EXPECT_EQ(history.latest().sent, 100);
  EXPECT_EQ(rate_text(history.latest().received).toStdString(), "240 kbit/s");
  EXPECT_EQ(rate_text(history.ceiling()).toStdString(), "500 kbit/s");
  history.add(RateHistory::Time{201},
              {.instance = "2", .bytes_sent = 1'000'000'000, .bytes_received = 1'000'000'000});
  history.add(RateHistory::Time{202}, {.instance = "2"});
  EXPECT_EQ(history.peak(), 30'000);
}

PathTree tree_of(const QStringList& branches) {
  PathTree tree;
  for (const QString& relays : branches) {
    PathBranch& branch =
        tree.branches.emplace_back(PathBranch{.is_up = !relays.contains('x'), .weight = 0.25});
    for (const QChar relay : relays) branch.hops.push_back({.relay = relay});
  }
  return tree;
}

TEST(PathLayout, SharesStemsAndCrossesNoLines) {
  const PathLayout layout = lay_out(tree_of({"amp", "bmx", "anq", "amx"}));
  std::string nodes;
  for (const PathNode& node : layout.nodes)
    nodes += node.hop.relay.toStdString() + std::to_string(static_cast<int>(node.height * 8)) +
             (node.is_up ? " " : "! ");
  EXPECT_EQ(nodes, "a3 m2 p1 b7! m7! x7! n5 q5 x3! ");
  EXPECT_EQ(layout.nodes[0].weight, 0.75);
  EXPECT_EQ(layout.leaves, (std::vector{2, 5, 7, 8}));
}

TEST(PathLayout, DrawsOnlyCellsThatWereCounted) {
  const PathTree idle = tree_of({"a", "b", "c"});
  PathTree busy = idle;
  const auto cells = &PathBranch::cells_sent;
  EXPECT_TRUE(dots_between(idle, idle, cells, 0).empty());
  busy.branches[0].cells_sent = 1;
  busy.branches[2].cells_sent = 3;
  EXPECT_EQ(dots_between(idle, busy, cells, 0.9), (std::vector{0, 2, 2, 2}));
  EXPECT_TRUE(dots_between(busy, idle, cells, 0).empty());
  busy.branches[0].cells_sent = 1'000'000;
  busy.branches[2].cells_sent = 3'000'000;
  const std::vector<int> dots = dots_between(idle, busy, cells, 0.5);
  EXPECT_EQ(std::ranges::count(dots, 0), kMostDots / 4);
  EXPECT_EQ(std::ranges::count(dots, 2), kMostDots * 3 / 4);
}

}  // namespace
}  // namespace spindrift::gui
