#pragma once

#include <optional>
#include <string>
#include <vector>

namespace spindrift {

// The first line and the fields of an HTTP/1 message (RFC 9112). It borrows the text that it was parsed from.
struct HttpHead {
  static constexpr std::size_t kMostFields = 200;

  struct Field {
    std::string_view name;
    std::string_view value;
  };

  // Where the head ends, if it does. The search begins near `searched`, up to which there was no end.
  static std::optional<std::size_t> end_in(std::string_view text, std::size_t searched);
  // It refuses all that two parsers might read differently: folded lines, stray controls, space in a name.
  static std::optional<HttpHead> parse_request(std::string_view text);
  // This one leaves such lines out, as servers are often sloppy.
  static std::optional<HttpHead> parse_response(std::string_view text);

  // The name is given in lower case.
  [[nodiscard]] std::vector<std::string_view> values_of(std::string_view name) const;
  // The fields that are meant for the far end, as lines, less Host.
  [[nodiscard]] std::string end_to_end_fields() const;

  std::string_view first_line;
  unsigned status = 0;
  std::string_view method;
  std::string_view target;
  std::string_view version;
  std::vector<Field> fields;
};

}  // namespace spindrift
