#pragma once

#include "core/session/conduits.hpp"

namespace spindrift::test {

// The far end of a conduit, as a test or a fuzzer plays it.
struct FarEnd {
  std::unique_ptr<Conduit> conduit();

  void say(std::string_view text, bool last = false) {
    append(to_near.bytes, bytes_of(text));
    to_near.ended = last;
    tell();
  }
  void tell() const {
    if (const auto callback = on_ready) callback();
  }

  Conduit::Input to_near;
  std::string heard;
  std::size_t credit = SIZE_MAX;
  std::optional<ErrandAnswer::Status> answer;
  std::function<void()> on_ready;
  bool heard_end = false;
  bool cut = false;
  bool released = false;
};

class MockConduit final : public Conduit {
 public:
  explicit MockConduit(FarEnd& far) : far_{far} {}
  ~MockConduit() override {
    far_.released = true;
    far_.on_ready = nullptr;
  }
  MockConduit(const MockConduit&) = delete;
  MockConduit& operator=(const MockConduit&) = delete;

  void answer(const ErrandAnswer& answer) override { far_.answer = answer.status; }
  void on_ready(std::function<void()> callback) override { far_.on_ready = std::move(callback); }
  Input read() override { return {std::exchange(far_.to_near.bytes, {}), far_.to_near.ended}; }
  [[nodiscard]] std::size_t room() const override { return far_.credit - far_.heard.size(); }
  void write(Bytes bytes) override { far_.heard += text_of(bytes); }
  void end_output() override { far_.heard_end = true; }
  [[nodiscard]] bool is_cut() const override { return far_.cut; }

 private:
  FarEnd& far_;
};

inline std::unique_ptr<Conduit> FarEnd::conduit() { return std::make_unique<MockConduit>(*this); }

}  // namespace spindrift::test
