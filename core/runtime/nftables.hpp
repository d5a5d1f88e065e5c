#pragma once

#include <string>

// The kernel's packet filter. Each call needs CAP_NET_ADMIN.
namespace spindrift {

// Runs nft's commands as one transaction: all take effect at once, or none. A refusal is a UserError.
void run_nftables(const std::string& commands);

// Puts these chains and sets in place of whatever the `inet` table held, with no moment in between.
void replace_nftables_table(const std::string& name, const std::string& body);
// Harmless if there is no such table.
void delete_nftables_table(const std::string& name);
[[nodiscard]] bool has_nftables_table(const std::string& name);
// What `nft list OBJECT` prints, as for "table inet NAME". Empty if it is not there or cannot be read.
[[nodiscard]] std::string list_nftables(const std::string& object);

}  // namespace spindrift
