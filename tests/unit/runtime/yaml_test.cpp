#include "core/runtime/yaml.hpp"

#include <random>

#include "core/runtime/files.hpp"
#include "tests/unit/runtime/support.hpp"

namespace spindrift {
namespace {

using namespace std::string_literals;

void read_config(const std::string& text) {
  const YamlNode root = parse_yaml(text, "c.yaml");
  root.allow_keys({"name", "profile", "port", "key_reuse", "ping", "dns"});
  static_cast<void>(root.required("name").text());
  if (const auto node = root.optional("profile")) static_cast<void>(node->choice({"fast", "strict"}));
  if (const auto node = root.optional("port")) static_cast<void>(node->integer(1, 65535));
  if (const auto node = root.optional("key_reuse")) static_cast<void>(node->number(0, 1));
  if (const auto node = root.optional("ping")) static_cast<void>(node->boolean());
  if (const auto node = root.optional("dns")) node->allow_keys({"listen"});
}

std::string repeated(const std::string& part, std::size_t count) {
  std::string text;
  while (count-- > 0) text += part;
  return text;
}

TEST(Yaml, ReadsTypedValues) {
  const YamlNode root = parse_yaml(
      "Name: lab\nprofile: FAST\nport: -7\nshare: 0.5\nping: Yes\nstate: var/x\nlog: /x\nports: [1, 2]\none: "
      "3\n"
      "blank:\nnil: ~\nservices:\n  - name: a\n",
      "/etc/s/c.yaml");
  EXPECT_EQ(root.required("name").text(), "lab");
  EXPECT_EQ(root.required("profile").choice({"strict", "fast"}), "fast");
  EXPECT_EQ(root.required("port").integer(-7, 0), -7);
  EXPECT_EQ(root.required("share").number(0, 1), 0.5);
  EXPECT_TRUE(root.required("ping").boolean());
  EXPECT_EQ(root.required("state").path(), "/etc/s/var/x");
  EXPECT_EQ(root.required("log").path(), "/x");
  EXPECT_EQ(root.required("ports").items().at(1).text(), "2");
  EXPECT_EQ(root.required("one").items().at(0).text(), "3");
  EXPECT_EQ(root.required("services").items().at(0).required("name").text(), "a");
  for (const char* key : {"blank", "nil", "absent"}) EXPECT_FALSE(root.optional(key));
}

TEST(Yaml, AcceptsWhatEditorsWrite) {
  const std::string name = "\u00e9\u20ac\U0001f600";
  std::vector<std::string> files{"\xef\xbb\xbfname: " + name + "\r\n",
                                 "---\nname:\t" + name + " \t\n\t\n...\n",
                                 "# \u201cit\u2019s\u00a0fine\u201d\rname: " + name, "\xff\xfe", "\xfe\xff"};
  for (const char16_t unit : std::u16string{u"name: \u00e9\u20ac\U0001f600\r\n"}) {
    files[3] += {static_cast<char>(unit), static_cast<char>(unit >> 8U)};
    files[4] += {static_cast<char>(unit >> 8U), static_cast<char>(unit)};
  }
  for (const std::string& file : files) EXPECT_EQ(parse_yaml(file, "c.yaml").required("name").text(), name);
}

TEST(Yaml, NamesTheLineAndCauseOfEachMistake) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"profle: fast", "2: unknown key \"profle\"; did you mean \"profile\"?"},
      {"key-reuse: 1", "2: unknown key \"key-reuse\"; did you mean \"key_reuse\"?"},
      {"dns:\nlisten: x", "3: unknown or misplaced key \"listen\"; check its indentation"},
      {"NAME: b", "2: \"name\" is given twice, first on line 1"},
      {"profile: quick", "2: \"profile\" cannot be \"quick\"; write one of fast, strict"},
      {"port: 65536", "2: \"port\" cannot be \"65536\"; write a whole number from 1 to 65535"},
      {"port: 99999999999999999999", "2: \"port\" cannot be"},
      {"port: [1]", "2: \"port\" cannot be a list"},
      {"key_reuse: nan", "2: \"key_reuse\" cannot be \"nan\"; write a number from 0 to 1"},
      {"ping: \"a\\nb\"", R"(2: "ping" cannot be "a\x0ab"; write true or false)"},
      {"dns: x", "2: \"dns\" cannot be \"x\"; write `key: value` lines"},
      {"port:1\nping: no", "2: this line is not a setting"},
      {"dns:\n\tlisten: x", "3: a tab cannot indent"},
      {"\tport: 1", "2: a tab cannot indent"},
      {"profile: \u201cfast\u201d", "2: curly (smart) quotes"},
      {"port:\u00a01", "2: there is a non-breaking"},
      {"dns:\n\u00a0\u00a0listen: x", "3: there is a non-breaking"},
      {"---\nname: b", "2: a second document"},
      {"port: *x", "2: aliases"},
      {"port: &x 1", "2: anchors"},
      {"port: !x 1", "2: tags"},
      {"port: \"1\nping: no", "2: bad quoted text"},
      {"port: [1\nping: no", "2: not valid YAML"},
      {"port: [::1]:53", "2: not valid YAML"},
      {"port: \"\\0\"", "2: a value holds a NUL"},
      {"port: \xff", "2: the file is not plain text"},
      {"[a]: 1", "2: a key must be a word"},
      {"dns: " + repeated("[", 1000000), "2: values are nested too deeply"},
      {"dns:\n" + repeated("- ", 500000), "3: values are nested too deeply"},
      {repeated("%TAG !a! b\n", 90000), "2: %TAG"},
      {repeated("port: 1\n", 50000), "3: \"port\" is given twice"},
      {repeated("#", 1U << 20U), "1: the file is larger than 1 MB"},
  };
  for (const auto& mistake : cases) {
    EXPECT_TRUE(
        has(refusal_of([&] { read_config("name: a\n" + mistake.first); }), "c.yaml:" + mistake.second));
  }
  EXPECT_TRUE(has(refusal_of([] { read_config(""); }), "c.yaml:1: \"name\" is missing"));
  EXPECT_TRUE(has(refusal_of([] { read_config("\nname:\n"); }), "c.yaml:2: \"name\" has no value"));
}

TEST(Yaml, AnyDamageIsAcceptedOrRefusedWithALine) {
  std::mt19937 random{1};
  const std::string damage = "\t\n\r :-[]{}\"'&*!%#?|>\\\xff\xfe\0"s;
  for (int i = 0; i < 3000; ++i) {
    std::string text = "name: a\nport: 1\ndns:\n  listen: [\"x\", y]\n";
    for (int edit = 0; edit < 3; ++edit) text[random() % text.size()] = damage[random() % damage.size()];
    const std::string outcome = refusal_of([&] { read_config(text); });
    EXPECT_TRUE(outcome == "(accepted)" || outcome.starts_with("c.yaml:")) << outcome;
  }
}

TEST(Yaml, LoadsAFile) {
  const TempDir dir;
  EXPECT_TRUE(has(refusal_of([&] { load_yaml(dir / "c.yaml"); }), "c.yaml does not exist"));
  write_file_atomically(dir / "c.yaml", bytes_of("state: here"));
  EXPECT_EQ(load_yaml(dir / "c.yaml").required("state").path(), dir / "here");
}

}  // namespace
}  // namespace spindrift
