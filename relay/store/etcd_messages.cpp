#include "relay/store/etcd_messages.hpp"

#include <fmt/core.h>
#include <sodium.h>

#include <limits>
#include <nlohmann/json.hpp>

#include "core/base/text.hpp"

namespace spindrift::etcd {
namespace {

using nlohmann::json;
constexpr std::uint64_t kLargestNumber = std::numeric_limits<std::int64_t>::max();

// Requests hold only numbers and base64, so nothing in them needs escaping.
std::string base64(ByteView bytes) {
  std::string text(sodium_base64_ENCODED_LEN(bytes.size(), sodium_base64_VARIANT_ORIGINAL), '\0');
  sodium_bin2base64(text.data(), text.size(), bytes.data(), bytes.size(), sodium_base64_VARIANT_ORIGINAL);
  text.pop_back();
  return text;
}

void add(std::string& list, const std::string& item) { list.append(list.empty() ? "" : ",").append(item); }

std::string range_of(ByteView key) {
  return fmt::format(R"({{"request_range":{{"key":"{}"}}}})", base64(key));
}

Bytes bytes_at(const json& object, const char* name) {
  const auto& text = object.at(name).get_ref<const std::string&>();
  Bytes bytes(text.size() / 4 * 3 + 1);
  std::size_t size = 0;
  if (sodium_base642bin(bytes.data(), bytes.size(), text.data(), text.size(), nullptr, &size, nullptr,
                        sodium_base64_VARIANT_ORIGINAL) != 0) {
    throw std::invalid_argument{name};
  }
  bytes.resize(size);
  return bytes;
}

// 64-bit numbers come as strings.
std::uint64_t number_at(const json& object, const char* name) {
  const auto number = parse_number(object.at(name).get_ref<const std::string&>(), kLargestNumber);
  if (!number) throw std::invalid_argument{name};
  return *number;
}

// The gateway leaves out whatever is empty, zero or false.
const json& list_at(const json& object, const char* name) {
  static const json none;
  return object.contains(name) ? object.at(name) : none;
}

Reply reply_of(const json& root) {
  Reply reply{root.value("code", std::uint64_t{kOk})};
  if (reply.code != kOk) return {reply.code, root.value("message", "")};
  if (!root.contains("header")) throw std::invalid_argument{"header"};
  reply.succeeded = root.value("succeeded", false);
  if (root.contains("ID")) reply.lease = number_at(root, "ID");
  for (const json& response : list_at(root, "responses")) {
    if (!response.contains("response_range")) continue;
    std::vector<Store::Entry>& entries = reply.ranges.emplace_back();
    for (const json& pair : list_at(response.at("response_range"), "kvs")) {
      entries.push_back({bytes_at(pair, "key"), pair.contains("value") ? bytes_at(pair, "value") : Bytes{},
                         number_at(pair, "mod_revision")});
    }
  }
  return reply;
}

}  // namespace

void Txn::require_revision(ByteView key, Store::Revision revision) {
  add(compare_, fmt::format(R"({{"key":"{}","target":"MOD","result":"EQUAL","mod_revision":"{}"}})",
                            base64(key), std::min(revision, kLargestNumber)));
}

void Txn::require_value(ByteView key, ByteView value) {
  add(compare_, fmt::format(R"({{"key":"{}","target":"VALUE","result":"EQUAL","value":"{}"}})", base64(key),
                            base64(value)));
}

void Txn::get(ByteView key) { add(success_, range_of(key)); }

void Txn::get_range(ByteView from, ByteView to, std::size_t most) {
  add(success_, fmt::format(R"({{"request_range":{{"key":"{}","range_end":"{}","limit":"{}"}}}})",
                            base64(from), base64(to), std::min<std::uint64_t>(most, kLargestNumber - 1)));
}

void Txn::put(ByteView key, ByteView value, LeaseId lease) {
  add(success_, fmt::format(R"({{"request_put":{{"key":"{}","value":"{}","lease":"{}"}}}})", base64(key),
                            base64(value), lease));
}

void Txn::remove(ByteView key) {
  add(success_, fmt::format(R"({{"request_delete_range":{{"key":"{}"}}}})", base64(key)));
}

void Txn::otherwise_get(ByteView key) { add(failure_, range_of(key)); }

Request Txn::request() const {
  return {"/v3/kv/txn",
          fmt::format(R"({{"compare":[{}],"success":[{}],"failure":[{}]}})", compare_, success_, failure_)};
}

Request grant_lease(std::chrono::seconds life) {
  return {"/v3/lease/grant", fmt::format(R"({{"TTL":"{}"}})", life.count())};
}

std::optional<Reply> parse_reply(std::string_view text) {
  try {
    return reply_of(json::parse(text));
  } catch (const json::exception&) {
    return std::nullopt;
  } catch (const std::invalid_argument&) {
    return std::nullopt;
  }
}

}  // namespace spindrift::etcd
