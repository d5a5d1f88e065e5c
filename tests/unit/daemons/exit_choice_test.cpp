#include "client/daemon/preferences.hpp"
#include "client/tunnel/exit_picker.hpp"
#include "client/tunnel/unanswered.hpp"
#include "tests/unit/core/support.hpp"
#include "tests/unit/runtime/support.hpp"

namespace spindrift::test {
namespace {

// Relay i has identity_from(i).
class Listing {
 public:
  Listing& add(std::optional<ExitPolicy> policy, std::uint32_t weight = 1000) {
    const auto number = static_cast<std::uint32_t>(list_.relays.size());
    const Descriptor::Ptr descriptor = Descriptor::sign(identity_from(number), {host(number)},
                                                        OnionKeys{kNoon, random}.schedule(), kNoon, policy);
    list_.relays.push_back({key_of(number), weight, 0, 0, host(number)});
    descriptors_[key_of(number)] = descriptor;
    return *this;
  }
  void remove(std::uint32_t number) { descriptors_.erase(key_of(number)); }
  [[nodiscard]] RelayTable table() const { return {list_, descriptors_}; }

  ChaChaRandom random{1};

 private:
  RelayList list_;
  RelayTable::Descriptors descriptors_;
};

ExitPolicy network_exit(const std::string& name) { return {.name = name, .packets = true}; }

std::map<std::string, int> first_picks(Listing& listing, bool wants_packets) {
  const RelayTable table = listing.table();
  std::map<std::string, int> picks;
  for (int i = 0; i < 1000; ++i)
    ++picks[ExitPicker{ExitChoice::parse("auto"), wants_packets}
                .current(table, listing.random)
                ->descriptor->exit->name];
  return picks;
}

TEST(ExitPicker, DrawsByCapacityWithinItsOwnCap) {
  Listing listing;
  ExitPolicy capped = network_exit("capped");
  capped.kbit_per_second = 1000;
  listing.add(network_exit("large"), 8000).add(network_exit("small")).add(capped, 50'000).add(std::nullopt);
  auto picks = first_picks(listing, true);
  EXPECT_NEAR(picks["large"], 800, 50);
  EXPECT_NEAR(picks["small"], 100, 40);
  EXPECT_NEAR(picks["capped"], 100, 40);
}

TEST(ExitPicker, PrefersThoseThatServeTheWebAndTakePacketsIfWanted) {
  Listing listing;
  ExitPolicy ssh_only = network_exit("ssh");
  ssh_only.ports = {{22, 22}};
  listing.add(ssh_only, 100'000).add(ExitPolicy{.name = "streams"}).add(network_exit("packets"));
  EXPECT_EQ(first_picks(listing, true), (std::map<std::string, int>{{"packets", 1000}}));
  auto for_a_proxy = first_picks(listing, false);
  EXPECT_NEAR(for_a_proxy["streams"], 500, 60);
  EXPECT_EQ(for_a_proxy["ssh"], 0);
}

TEST(ExitPicker, FailuresCannotWalkItThroughTheNetwork) {
  Listing listing;
  for (int i = 0; i < 30; ++i) listing.add(network_exit("e" + std::to_string(i)));
  const RelayTable table = listing.table();
  ExitPicker picker{ExitChoice::parse("auto"), true};
  std::set<RelayId> used;
  const auto fail_for = [&](Instant from, Duration span) {
    for (Instant now = from; now < from + span; now += 5s) {
      used.insert(picker.current(table, listing.random)->id());
      ASSERT_TRUE(picker.move_on(now, table, listing.random));
    }
  };
  fail_for(kStart, 9min);
  EXPECT_EQ(used.size(), ExitPicker::kSampleSize + 1);
  fail_for(kStart + 9min, 20min);
  EXPECT_LE(used.size(), ExitPicker::kSampleSize + 3);
}

TEST(ExitPicker, StaysWithItsOnlyExitAndLeavesOneThatIsNoLongerListed) {
  Listing listing;
  listing.add(network_exit("one"));
  ExitPicker picker{ExitChoice::parse("auto"), true};
  ASSERT_NE(picker.current(listing.table(), listing.random), nullptr);
  EXPECT_FALSE(picker.move_on(kStart, listing.table(), listing.random));
  listing.add(network_exit("two")).remove(0);
  const RelayTable table = listing.table();
  EXPECT_EQ(picker.current(table, listing.random)->listing.identity, key_of(1));
}

TEST(ExitPicker, OnlyAFailureLeadsToAnExitThatCarriesLessAndNotForGood) {
  Listing listing;
  listing.add(network_exit("full")).add(ExitPolicy{.name = "streams"});
  const RelayTable table = listing.table();
  const Relay& full = *table.find(key_of(0));
  ExitPicker picker{ExitChoice::parse("auto"), true};
  ASSERT_EQ(picker.current(table, listing.random), &full);
  EXPECT_FALSE(picker.move_by_choice(kStart, full, false, table, listing.random));
  ASSERT_TRUE(picker.move_on(kStart, table, listing.random));
  EXPECT_TRUE(picker.move_by_choice(kStart, *table.find(key_of(1)), true, table, listing.random));
  EXPECT_EQ(picker.current(table, listing.random), &full);
  EXPECT_FALSE(picker.move_by_choice(kStart, full, true, table, listing.random));
  EXPECT_FALSE(picker.move_by_choice(kStart, full, false, Listing{}.table(), listing.random));
}

TEST(ExitPicker, ANameKeepsItsFirstKeyAndIsNeverGuessed) {
  Listing listing;
  listing.add(network_exit("home"));
  ExitPicker early{ExitChoice::parse("Home"), true};
  ASSERT_NE(early.current(listing.table(), listing.random), nullptr);
  listing.add(network_exit("home"));
  const RelayTable both = listing.table();
  EXPECT_EQ(early.current(both, listing.random)->listing.identity, key_of(0));
  EXPECT_FALSE(early.move_on(kStart, both, listing.random));
  EXPECT_EQ(ExitPicker(ExitChoice::parse("home"), true).current(both, listing.random), nullptr);
  const ExitChoice by_id = ExitChoice::parse(to_string(relay_id_of(key_of(1))));
  EXPECT_EQ(ExitPicker(by_id, true).current(both, listing.random)->listing.identity, key_of(1));
  listing.remove(0);
  EXPECT_EQ(early.current(listing.table(), listing.random), nullptr);
  EXPECT_EQ(ExitChoice::parse(early.choice().to_string()), early.choice());
}

TEST(Exits, AreDrawnForPathsOnlyWhenTheyAreMany) {
  Listing listing;
  listing.add(network_exit("a")).add(std::nullopt).add(std::nullopt).add(std::nullopt);
  const auto is_exit = [](const Relay& relay) { return relay.descriptor->exit != nullptr; };
  EXPECT_EQ(listing.table().draw(listing.random, is_exit), nullptr);
  EXPECT_EQ(listing.table().usable(), 3U);
  listing.add(network_exit("b"));
  EXPECT_NE(listing.table().draw(listing.random, is_exit), nullptr);
  EXPECT_EQ(listing.table().usable(), 5U);
}

TEST(Unanswered, AlarmsOnlyAfterSeveralAttemptsAndForgets) {
  Unanswered attempts;
  attempts.on_attempt(kStart);
  attempts.on_attempt(kStart + 1s);
  EXPECT_FALSE(attempts.is_alarming(kStart + 9s));
  attempts.on_attempt(kStart + 3s);
  EXPECT_FALSE(attempts.is_alarming(kStart + 7s));
  EXPECT_TRUE(attempts.is_alarming(kStart + 9s));
  EXPECT_FALSE(attempts.is_alarming(kStart + 1min));
  attempts.on_answer();
  EXPECT_FALSE(attempts.is_alarming(kStart + 9s));
}

TEST(Preferences, ReadAsPeopleTypeThem) {
  const std::vector<std::array<std::string, 3>> cases{
      {"exit", "AUTO", "auto"},
      {"exit", "no", "off"},
      {"exit", "none", "off"},
      {"exit_for", "Proxy", "proxy"},
      {"lan", "Yes", "true"},
      {"bypass", "192.0.2.7, 2001:DB8::/32 10.0.0.0/8", "192.0.2.7/32,2001:db8::/32,10.0.0.0/8"},
      {"bypass", "", "none"},
      {"proxy", "1080", "127.0.0.1:1080"},
      {"proxy", "localhost:9050", "127.0.0.1:9050"},
      {"proxy", "[::1]:9050", "[::1]:9050"},
      {"proxy", "false", "off"}};
  for (const auto& [key, typed, shown] : cases) {
    Preferences preferences;
    preferences.set(key, typed);
    EXPECT_EQ(preferences.get(key), shown);
  }
}

TEST(Preferences, RefuseWithTheFix) {
  const std::vector<std::array<std::string, 3>> cases{
      {"exit", "on", "auto, off, or a name"},      {"exit", "a b", "cannot name an exit"},
      {"exit", "a@b", "not an exit's key"},        {"lan", "2", "true or false"},
      {"bypass", "0.0.0.0/0", "exit set off"},     {"bypass", "192.168.1.5/24", "write 192.168.1.0/24"},
      {"bypass", "example.org", "not an address"}, {"proxy", "0.0.0.0:1080", "only on loopback"},
      {"exits", "auto", "the settings are exit, "}};
  for (const auto& each : cases)
    EXPECT_TRUE(has(refusal_of([&] { Preferences{}.set(each[0], each[1]); }), each[2])) << each[1];
}

}  // namespace
}  // namespace spindrift::test
