#include <fmt/core.h>
#include <linux/netlink.h>
#include <nftables/libnftables.h>
#include <sys/socket.h>

#include <cerrno>
#include <memory>
#include <mutex>
#include <optional>

#include "core/base/user_error.hpp"
#include "core/runtime/file_descriptor.hpp"
#include "core/runtime/nftables.hpp"
#include "core/runtime/system_error.hpp"

namespace spindrift {
namespace {

// Returns the first line of the complaint, if there is one.
std::optional<std::string> try_nftables(const std::string& commands, std::string* output = nullptr) {
  // The library ends the process if it cannot open this socket.
  if (!FileDescriptor{socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_NETFILTER)})
    return error_text(errno);
  // Its contexts share some state, and the resolver's hook calls from a thread of its own.
  static std::mutex library;
  const std::lock_guard lock{library};
  const std::unique_ptr<nft_ctx, void (*)(nft_ctx*)> context{nft_ctx_new(NFT_CTX_DEFAULT), nft_ctx_free};
  if (!context) return "out of memory";
  nft_ctx_buffer_output(context.get());
  nft_ctx_buffer_error(context.get());
  if (nft_run_cmd_from_buffer(context.get(), commands.c_str()) == 0) {
    if (output != nullptr) *output = nft_ctx_get_output_buffer(context.get());
    return std::nullopt;
  }
  const std::string complaint = nft_ctx_get_error_buffer(context.get());
  return complaint.substr(0, complaint.find('\n'));
}

// Only a table that exists can be deleted, so it is made first.
std::string deletion_of(const std::string& table) {
  return fmt::format("add table inet {0}\ndelete table inet {0}\n", table);
}

}  // namespace

void run_nftables(const std::string& commands) {
  if (const std::optional<std::string> complaint = try_nftables(commands)) {
    throw UserError{
        fmt::format("the firewall could not be changed ({}); this needs root or CAP_NET_ADMIN, and a kernel "
                    "with nftables",
                    *complaint)};
  }
}

void replace_nftables_table(const std::string& name, const std::string& body) {
  run_nftables(fmt::format("{}table inet {} {{\n{}\n}}\n", deletion_of(name), name, body));
}

void delete_nftables_table(const std::string& name) { run_nftables(deletion_of(name)); }

bool has_nftables_table(const std::string& name) { return !try_nftables("list table inet " + name); }

std::string list_nftables(const std::string& object) {
  std::string listing;
  try_nftables("list " + object, &listing);
  return listing;
}

}  // namespace spindrift
