#include "client/proxy/http_response.hpp"

#include <fmt/core.h>

#include "client/proxy/http_head.hpp"

namespace spindrift {
namespace {

constexpr std::size_t kLongestResponseHead = std::size_t{64} << 10U;

class OneResponse final : public Conduit {
 public:
  explicit OneResponse(std::unique_ptr<Conduit> inner) : inner_{std::move(inner)} {}

  Input read() override {
    while (in_head_) {
      const std::optional<std::size_t> end = HttpHead::end_in(text_of(held_), searched_);
      if (end.value_or(held_.size()) > kLongestResponseHead) return fail();
      if (end) return pass_head(*end);
      const Input more = inner_->read();
      if (more.bytes.empty()) return more.ended ? fail() : Input{};
      searched_ = held_.size();
      append(held_, more.bytes);
    }
    if (failed_) return {{}, true};
    return held_.empty() ? inner_->read() : Input{std::exchange(held_, {})};
  }

  void answer(const ErrandAnswer& answer) override { inner_->answer(answer); }
  void on_ready(std::function<void()> callback) override { inner_->on_ready(std::move(callback)); }
  [[nodiscard]] std::size_t room() const override { return inner_->room(); }
  void write(Bytes bytes) override { inner_->write(std::move(bytes)); }
  void end_output() override { inner_->end_output(); }
  [[nodiscard]] bool is_cut() const override { return inner_->is_cut(); }

 private:
  Input pass_head(std::size_t size) {
    const std::optional<HttpHead> head = HttpHead::parse_response(text_of(held_).substr(0, size));
    // No upgrade was asked for, and only the proxy may ask for its credentials.
    if (!head || head->status == 101 || head->status == 407) return fail();
    in_head_ = head->status < 200;
    const std::string text = fmt::format("{}\r\n{}{}\r\n", head->first_line, head->end_to_end_fields(),
                                         in_head_ ? "" : "Connection: close\r\n");
    held_.erase(held_.begin(), held_.begin() + static_cast<std::ptrdiff_t>(size));
    searched_ = 0;
    return {to_bytes(bytes_of(text))};
  }

  Input fail() {
    in_head_ = false;
    failed_ = true;
    return {http_failure("502 Bad Gateway", "The destination's answer is not one that a proxy may pass on."),
            true};
  }

  std::unique_ptr<Conduit> inner_;
  Bytes held_;
  std::size_t searched_ = 0;
  bool in_head_ = true;
  bool failed_ = false;
};

}  // namespace

std::unique_ptr<Conduit> with_one_response(std::unique_ptr<Conduit> conduit) {
  return std::make_unique<OneResponse>(std::move(conduit));
}

Bytes http_failure(std::string_view status, std::string_view cause) {
  const std::string_view challenge =
      status.starts_with("407") ? "Proxy-Authenticate: Basic realm=\"proxy\"\r\n" : "";
  return to_bytes(bytes_of(fmt::format(
      "HTTP/1.1 {}\r\n{}Content-Type: text/plain\r\nContent-Length: {}\r\nConnection: close\r\n\r\n{}\n",
      status, challenge, cause.size() + 1, cause)));
}

}  // namespace spindrift
