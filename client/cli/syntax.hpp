#pragma once

#include <functional>
#include <variant>

#include "client/cli/commands.hpp"

// The command line as data, so that only main.cpp needs the parser, which is slow to compile.
namespace spindrift {

struct OptionSyntax {
  // A bool or a function takes no value, and a list may be repeated.
  using Target = std::variant<std::string*, std::vector<std::string>*, unsigned*, std::optional<unsigned>*,
                              std::optional<double>*, bool*, std::function<void()>>;

  const char* name = "";
  const char* value_name = "";
  Target target;
  const char* help = "";
  const char* excludes = nullptr;  // An earlier option.
};

struct WordSyntax {
  enum class Count : std::uint8_t { kOne, kOptional, kMany, kAtLeastOne };

  const char* name = "";
  const char* help = "";
  Count count = Count::kOne;
};

struct CommandSyntax {
  const char* name = "";
  CliCommand command{};
  const char* summary = "";
  std::vector<WordSyntax> words{};
  std::vector<OptionSyntax> options{};
};

struct GroupSyntax {
  const char* name = nullptr;  // Null for commands that stand alone.
  const char* summary = "";
  std::vector<CommandSyntax> commands;
};

// The options write to `invocation`.
std::vector<GroupSyntax> command_syntax(CliInvocation& invocation);

}  // namespace spindrift
