#pragma once

#include <memory>
#include <string>

#include "relay/directory/store.hpp"

namespace spindrift {

// A store in one file. Each call has finished, and has called its `done`, by the time it returns.
class SqliteStore final : public Store {
 public:
  // Is told the cause of each failed call, and the fix.
  using Complaint = std::function<void(const std::string&)>;

  // Throws UserError if the file cannot be used. ":memory:" names a store that is not kept.
  explicit SqliteStore(const std::string& path, Complaint complain = {});
  ~SqliteStore() override;

  void read(std::vector<Bytes> keys, std::function<void(Entries)> done) override;
  void scan(Bytes from, Bytes to, std::size_t most, std::function<void(Entries)> done) override;
  void commit(WallTime now, Transaction transaction, std::function<void(Outcome)> done) override;

 private:
  class Tables;

  // Undoes whatever `work` has begun if it fails.
  void attempt(const std::function<void()>& work);

  std::string path_;
  Complaint complain_;
  std::unique_ptr<Tables> tables_;
};

}  // namespace spindrift
