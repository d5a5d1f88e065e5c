#include "relay/directory/ledger.hpp"

#include "core/records/fields.hpp"
#include "core/records/names.hpp"
#include "relay/directory/keys.hpp"

namespace spindrift {
namespace {

constexpr unsigned kMostAttempts = 4;
constexpr std::size_t kLeasesAtOnce = 100;

Bytes lease_key(const IpAddress& ipv6) { return key_in(Table::kLeases, ByteView{ipv6.bytes}.last(12)); }
Bytes name_key(std::string_view name) { return key_in(Table::kNames, bytes_of(name)); }
Bytes address_key(std::uint32_t ipv4) { return key_in(Table::kAddresses, Writer{}.u32(ipv4).view()); }

Store::Write hold_write(WallTime now, Bytes key, const Ledger::Hold& hold) {
  Writer out;
  out.u8(kStoredVersion)
      .bytes(hold.service)
      .u8(static_cast<std::uint8_t>(hold.stage))
      .u48(millis_of(hold.until));
  return {std::move(key), out.sized(2, hold.evidence).finish(), hold.until - now};
}

WallTime expiry_in(ByteView evidence) {
  const std::optional<Document> papers = Document::parse(evidence);
  if (!papers) return {};
  Reader in{papers->body()};
  in.sized(2);
  in.u32();
  return read_time(in);
}

// Votes lapse sooner than anything that has been signed, and must not cut it short.
Ledger::Hold strongest(const std::optional<Ledger::Hold>& held, const Ledger::Hold& wanted) {
  if (!held || held->service != wanted.service) return wanted;
  Ledger::Hold result = held->stage > wanted.stage ? *held : wanted;
  // Nor may they draw it out, beyond its evidence.
  const bool extends = wanted.stage >= std::min(held->stage, Ledger::Hold::Stage::kSigned);
  result.until = extends ? std::max(held->until, wanted.until) : held->until;
  // The evidence must last as long as anything that we have signed.
  const bool replaces = std::pair{expiry_in(wanted.evidence), wanted.stage} >=
                        std::pair{expiry_in(held->evidence), held->stage};
  result.evidence = replaces ? wanted.evidence : held->evidence;
  return result;
}

}  // namespace

struct Ledger::Update {
  Lease terms;
  std::function<Change(const Page&)> decide;
  Done done;
  unsigned attempts = 0;
};

std::optional<Ledger::Hold> Ledger::hold_in(const Store::Entry& entry) const {
  if (entry.revision == 0) return std::nullopt;
  Reader in{entry.value};
  in.require(in.u8() == kStoredVersion);
  Hold hold{in.array<32>(), static_cast<Hold::Stage>(in.u8()), read_time(in), to_bytes(in.sized(2))};
  // What cannot be read is nobody's to take.
  if (!in.ok()) return Hold{.stage = Hold::Stage::kGranted, .until = WallTime::max()};
  return office_.wall() < hold.until ? std::optional{std::move(hold)} : std::nullopt;
}

std::optional<Lease> Ledger::lease_in(const Store::Entry& entry) const {
  const std::optional<Document> document = Document::parse(entry.value);
  return document ? Lease::read(*document, office_.network(), office_.wall()) : std::nullopt;
}

void Ledger::update(const Lease& terms, std::function<Change(const Page&)> decide, Done done) {
  attempt(std::make_shared<Update>(Update{terms, std::move(decide), std::move(done)}));
}

void Ledger::attempt(const std::shared_ptr<Update>& update) {
  if (++update->attempts > kMostAttempts) return update->done({Status::kBusy});
  const Claim& claim = update->terms.claim;
  std::vector<Bytes> keys{lease_key(ipv6_of(claim.identity.signing)), address_key(update->terms.ipv4)};
  if (!claim.name.empty()) keys.push_back(name_key(claim.name));
  office_.store.read(std::move(keys), [this, update](Store::Entries found) {
    if (!found) return update->done({Status::kStorageFailed});
    const std::vector<Store::Entry>& entries = *found;
    Page page{entries.size() > 2 ? hold_in(entries[2]) : std::nullopt,
              hold_in(entries[1]),
              {},
              lease_in(entries[0])};
    if (page.lease) page.document = entries[0].value;
    Change change = update->decide(page);
    if (!change.hold) return update->done(std::move(change.reply));

    const WallTime now = office_.wall();
    Store::Transaction transaction;
    for (const Store::Entry& entry : entries) transaction.conditions.push_back({entry.key, entry.revision});
    for (const Store::Entry& entry : std::span{entries}.subspan(1))
      transaction.writes.push_back(hold_write(now, entry.key, strongest(hold_in(entry), *change.hold)));
    if (!change.document.empty())
      transaction.writes.push_back({entries[0].key, std::move(change.document), update->terms.expires - now});
    office_.store.commit(
        now, std::move(transaction), [this, update, reply = std::move(change.reply)](Store::Outcome outcome) {
          if (outcome == Store::Outcome::kConflict) return attempt(update);
          update->done(outcome == Store::Outcome::kDone ? reply : Reply{Status::kStorageFailed});
        });
  });
}

void Ledger::write_granted(WallTime now, const Lease& lease, ByteView document,
                           Store::Transaction& transaction) {
  const Hold hold{lease.claim.identity.signing, Hold::Stage::kGranted, lease.expires};
  transaction.writes.push_back({lease_key(ipv6_of(hold.service)), to_bytes(document), lease.expires - now});
  transaction.writes.push_back(hold_write(now, address_key(lease.ipv4), hold));
  if (!lease.claim.name.empty())
    transaction.writes.push_back(hold_write(now, name_key(lease.claim.name), hold));
}

void Ledger::read_lease(const IpAddress& ipv6, std::function<bool(const Lease&)> matches, Done done) {
  office_.store.read({lease_key(ipv6)},
                     [this, matches = std::move(matches), done = std::move(done)](Store::Entries entries) {
                       if (!entries) return done({Status::kStorageFailed});
                       const std::optional<Lease> lease = lease_in(entries->front());
                       done(lease && matches(*lease) ? Reply{.document = std::move(entries->front().value)}
                                                     : Reply{Status::kNotFound});
                     });
}

void Ledger::find(const LookUpRequest::Subject& subject, Done done) {
  const auto matches = [subject](const Lease& lease) { return answers(lease, subject); };
  const auto* name = std::get_if<std::string>(&subject);
  const auto* address = std::get_if<IpAddress>(&subject);
  if (const auto* key = std::get_if<VerifyKey>(&subject))
    return read_lease(ipv6_of(*key), matches, std::move(done));
  if (address != nullptr && !address->is_v4()) return read_lease(*address, matches, std::move(done));
  office_.store.read({name != nullptr ? name_key(*name) : address_key(address->v4_value())},
                     [this, matches, done = std::move(done)](Store::Entries entries) {
                       if (!entries) return done({Status::kStorageFailed});
                       const std::optional<Hold> hold = hold_in(entries->front());
                       if (!hold || hold->stage != Hold::Stage::kGranted) return done({Status::kNotFound});
                       read_lease(ipv6_of(hold->service), matches, done);
                     });
}

void Ledger::find_holders(const HolderRequest& request, Done done) {
  office_.store.read({address_key(request.ipv4), name_key(request.name)},
                     [this, done = std::move(done)](Store::Entries holds) {
                       if (!holds) return done({Status::kStorageFailed});
                       Reply reply;
                       std::vector<Bytes> keys;
                       for (const Store::Entry& entry : *holds) {
                         std::optional<Hold> hold = hold_in(entry);
                         if (!hold || hold->stage == Hold::Stage::kVoted) continue;
                         // What was granted while this authority stood alone has only its lease to show.
                         if (hold->evidence.empty()) keys.push_back(lease_key(ipv6_of(hold->service)));
                         if (!hold->evidence.empty()) reply.items.push_back(std::move(hold->evidence));
                       }
                       if (keys.empty()) return done(reply);
                       office_.store.read(std::move(keys), [reply, done](Store::Entries leases) mutable {
                         if (!leases) return done({Status::kStorageFailed});
                         for (Store::Entry& entry : *leases) reply.items.push_back(std::move(entry.value));
                         done(reply);
                       });
                     });
}

void Ledger::list(const LeasesRequest& request, Done done) {
  office_.store.scan(key_in(Table::kLeases, request.from), end_of(Table::kLeases), kLeasesAtOnce,
                     [done = std::move(done)](Store::Entries entries) {
                       if (!entries) return done({Status::kStorageFailed});
                       Reply reply;
                       if (entries->size() == kLeasesAtOnce)
                         reply.document = key_after(ByteView{entries->back().key}.subspan(1));
                       for (Store::Entry& entry : *entries) reply.items.push_back(std::move(entry.value));
                       done(reply);
                     });
}

}  // namespace spindrift
