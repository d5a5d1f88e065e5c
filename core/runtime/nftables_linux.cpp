#include <fmt/core.h>
#include <nftables/libnftables.h>

#include <memory>
#include <optional>

#include "core/base/user_error.hpp"
#include "core/runtime/nftables.hpp"

namespace spindrift {
namespace {

// Returns the first line of the complaint, if there is one.
std::optional<std::string> try_nftables(const std::string& commands) {
  const std::unique_ptr<nft_ctx, void (*)(nft_ctx*)> context{nft_ctx_new(NFT_CTX_DEFAULT), nft_ctx_free};
  if (!context) return "out of memory";
  nft_ctx_buffer_output(context.get());
  nft_ctx_buffer_error(context.get());
  if (nft_run_cmd_from_buffer(context.get(), commands.c_str()) == 0) return std::nullopt;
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

}  // namespace spindrift
