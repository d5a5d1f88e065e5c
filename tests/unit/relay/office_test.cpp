// One authority, to which the test carries the others' papers. It has no contacts, so to it they are silent.
#include "core/records/fields.hpp"
#include "core/records/names.hpp"
#include "relay/directory/agreement.hpp"
#include "relay/directory/keys.hpp"
#include "relay/directory/leases.hpp"
#include "relay/store/sqlite_store.hpp"
#include "tests/unit/core/support.hpp"

namespace spindrift {
namespace {

struct FaultyStore final : Store {
  void read(std::vector<Bytes> keys, std::function<void(Entries)> done) override {
    reads_fail ? done(std::nullopt) : sound.read(std::move(keys), std::move(done));
  }
  void scan(Bytes from, Bytes to, std::size_t most, std::function<void(Entries)> done) override {
    reads_fail ? done(std::nullopt) : sound.scan(std::move(from), std::move(to), most, std::move(done));
  }
  void commit(WallTime now, Transaction transaction, std::function<void(Outcome)> done) override {
    if (before_commit) std::exchange(before_commit, nullptr)();
    verdict ? done(*verdict) : sound.commit(now, std::move(transaction), std::move(done));
  }

  SqliteStore sound{":memory:"};
  bool reads_fail = false;
  std::optional<Outcome> verdict;
  std::function<void()> before_commit;
};

// The authority is number 0.
class OfficeTest : public testing::Test {
 protected:
  explicit OfficeTest(std::uint32_t authorities)
      : view{context, network_of(authorities), NetworkView::Kind::kAuthority} {
    context.clock.set(kStart, kNoon);
  }
  void go_to(WallTime time) { office.now += time - office.wall(); }

  ChaChaRandom random{1};
  Context context{random};
  Outbox outbox;
  Uplink uplink{context, outbox};
  NetworkView view;
  const Identity identity = identity_from(0);
  Registration registration{uplink, view, identity};
  FaultyStore store;
  Office office{context, view, registration, store, identity, identity.signing, kStart};
};

// Services are numbered from 10, and each proposes an address of its own.
class LeasesTest : public OfficeTest {
 protected:
  explicit LeasesTest(std::uint32_t authorities = 1) : OfficeTest{authorities} {}

  [[nodiscard]] Lease terms(std::uint32_t service, std::string_view wanted,
                            std::uint16_t revision = 0) const {
    return {Claim::sign(identity_from(service), wanted), 0x0ac10000 + service, office.wall() + Lease::kLife,
            revision};
  }
  void present(const Lease& lease, const Bytes& papers, std::optional<Reply>& reply) {
    const std::uint64_t solution = Puzzle{lease.puzzle(view.network()), view.network().puzzle_bits}.solve();
    leases.claim(lease, Document::parse(papers).value(), solution, [&reply](Reply given) {
      EXPECT_FALSE(reply) << "answered twice";
      reply = std::move(given);
    });
  }
  Reply present(const Lease& lease, const Bytes& papers) {
    std::optional<Reply> reply;
    present(lease, papers, reply);
    if (!reply) {
      office.now = leases.poll();
      leases.poll();
    }
    return reply.value();
  }
  static Bytes votes(const Lease& lease, std::initializer_list<int> voters) {
    return signed_by(lease.to_document(DocumentKind::kLeaseVote), voters);
  }
  Reply ask(const Lease& lease, std::initializer_list<int> voters = {}) {
    return present(lease, votes(lease, voters));
  }
  Reply keep(const Lease& lease, std::initializer_list<int> signers) {
    return present(lease, signed_by(lease.to_document(), signers));
  }
  Reply find(const LookUpRequest::Subject& subject) {
    Reply reply{Status::kBusy};
    leases.ledger().find(subject, [&](Reply given) { reply = std::move(given); });
    return reply;
  }
  bool is_held_by(const LookUpRequest::Subject& subject, int service) {
    const auto lease = Lease::verify(find(subject).document, view.network(), office.wall());
    return lease && lease->claim.identity.signing == key_of(service);
  }

  Leases leases{office};
  const std::string name = "www.a.anon";
  const Lease first = terms(10, name);
};

TEST_F(LeasesTest, GoToTheFirstKeyAndAreFoundByNameKeyOrAddress) {
  EXPECT_EQ(ask(first).document, signed_by(first.to_document(), {0}));
  const Reply refusal = ask(terms(11, name));
  EXPECT_EQ(refusal.status, Status::kTaken);
  EXPECT_TRUE(refusal.document.empty());
  EXPECT_TRUE(is_held_by(name, 10));
  EXPECT_TRUE(is_held_by(key_of(10), 10));
  EXPECT_TRUE(is_held_by(IpAddress::v4(first.ipv4), 10));
  EXPECT_TRUE(is_held_by(ipv6_of(key_of(10)), 10));
  EXPECT_EQ(find(key_of(11)).status, Status::kNotFound);
  EXPECT_EQ(find(IpAddress::v4(first.ipv4 + 1)).status, Status::kNotFound);
  EXPECT_EQ(find(IpAddress{flipped(ipv6_of(key_of(10)).bytes, 0)}).status, Status::kNotFound);
}

TEST_F(LeasesTest, NeverShareAnAddressThoughManyHaveNoName) {
  ASSERT_EQ(ask(terms(10, "")).status, Status::kOk);
  Lease second = terms(11, "");
  second.ipv4 = first.ipv4;
  EXPECT_EQ(ask(second).status, Status::kAddressTaken);
  EXPECT_EQ(ask(terms(11, "")).status, Status::kOk);
  EXPECT_EQ(find(std::string{}).status, Status::kNotFound);
}

TEST_F(LeasesTest, AreRenewedOnlyByNewerTermsWithTheSameAddress) {
  ask(first);
  go_to(kNoon + 80 * 24h);
  Lease moved = terms(10, name);
  ++moved.ipv4;
  EXPECT_EQ(ask(moved).status, Status::kStale);
  const Reply renewed = ask(terms(10, name));
  ASSERT_EQ(renewed.status, Status::kOk);
  for (const Reply& replayed : {ask(first), keep(first, {0}), ask(terms(10, name))}) {
    EXPECT_EQ(replayed.status, Status::kStale);
    EXPECT_EQ(replayed.document, renewed.document) << "so that the service learns what it holds";
  }
  go_to(first.expires);
  EXPECT_EQ(ask(terms(11, name)).status, Status::kTaken);
  EXPECT_TRUE(is_held_by(name, 10));
}

TEST_F(LeasesTest, PassToAnotherKeyOnlyOnceExpired) {
  ask(first);
  go_to(first.expires - 1ms);
  EXPECT_EQ(ask(terms(11, name)).status, Status::kTaken);
  go_to(first.expires);
  EXPECT_EQ(find(name).status, Status::kNotFound);
  EXPECT_EQ(find(key_of(10)).status, Status::kNotFound);
  EXPECT_EQ(ask(terms(11, name)).status, Status::kOk);
  EXPECT_EQ(ask(terms(10, name)).status, Status::kTaken);
  EXPECT_TRUE(is_held_by(name, 11));
}

TEST_F(LeasesTest, KeepTheOldNameReservedAfterARenameAndInUseAfterARefusedOne) {
  ask(first);
  ask(terms(11, "b.anon"));
  EXPECT_EQ(ask(terms(10, "b.anon", 1)).status, Status::kTaken);
  EXPECT_TRUE(is_held_by(name, 10));
  go_to(kNoon + 24h);
  EXPECT_EQ(ask(terms(10, "c.anon")).status, Status::kOk);
  EXPECT_TRUE(is_held_by(std::string{"c.anon"}, 10));
  EXPECT_EQ(find(name).status, Status::kNotFound);
  EXPECT_EQ(ask(terms(12, name)).status, Status::kTaken);
  go_to(first.expires);
  EXPECT_EQ(ask(terms(12, name)).status, Status::kOk);
}

TEST_F(LeasesTest, RefuseTermsThatAreUnpaidTooLongOrPadded) {
  std::uint64_t miss = 0;
  while (Puzzle::worth(first.puzzle(view.network()), miss) >= view.network().puzzle_bits) ++miss;
  Reply unpaid;
  leases.claim(first, first.to_document(DocumentKind::kLeaseVote), miss,
               [&](Reply given) { unpaid = given; });
  EXPECT_EQ(unpaid.status, Status::kBadPuzzle);
  EXPECT_EQ(unpaid.price, view.network().puzzle_bits);
  EXPECT_EQ(ask({first.claim, first.ipv4, first.expires + 2h}).status, Status::kStale);
  const Bytes padded = Writer{}.bytes(first.to_document().body()).u8(0).finish();
  EXPECT_EQ(present(first, signed_by({DocumentKind::kLeaseVote, padded}, {})).status, Status::kMalformed);
  EXPECT_EQ(find(key_of(10)).status, Status::kNotFound);
}

TEST_F(LeasesTest, CostMoreInARushExceptToRenew) {
  ask(first);
  Reply reply;
  std::uint32_t service = 11;
  for (; reply.status == Status::kOk && service < 2000; ++service) reply = ask(terms(service, ""));
  EXPECT_GT(service, 1000U);
  EXPECT_EQ(reply.status, Status::kBadPuzzle);
  EXPECT_EQ(reply.price, 8);
  EXPECT_EQ(ask(terms(10, name, 1)).status, Status::kOk);
  office.now += 1s;
  EXPECT_EQ(ask(terms(service, "")).status, Status::kOk);
}

TEST_F(LeasesTest, AreNotAcknowledgedByAStoreThatFails) {
  const auto expect_refusal = [&](Status status) {
    for (const Reply& reply : {ask(first), keep(first, {0})})
      EXPECT_EQ(reply.encode(), Reply{status}.encode());
  };
  store.verdict = Store::Outcome::kFailed;
  expect_refusal(Status::kStorageFailed);
  store.verdict = Store::Outcome::kConflict;
  expect_refusal(Status::kBusy);
  store.verdict.reset();
  store.reads_fail = true;
  expect_refusal(Status::kStorageFailed);
  EXPECT_EQ(find(name).status, Status::kStorageFailed) << "which is not a denial";
  store.reads_fail = false;
  EXPECT_EQ(ask(terms(11, name)).status, Status::kOk);
}

TEST_F(LeasesTest, GoToOneOfTwoWhoAskDifferentFrontEndsAtOnce) {
  store.before_commit = [&] { EXPECT_EQ(ask(terms(11, name)).status, Status::kOk); };
  EXPECT_EQ(ask(first).status, Status::kTaken);
  EXPECT_TRUE(is_held_by(name, 11));
  EXPECT_EQ(find(key_of(10)).status, Status::kNotFound);
}

TEST_F(LeasesTest, GiveNobodyANameWhoseRecordCannotBeRead) {
  store.commit(kNoon, {{}, {{key_in(Table::kNames, bytes_of(name)), {2}}}}, [](Store::Outcome) {});
  EXPECT_EQ(ask(first).status, Status::kTaken);
}

TEST_F(LeasesTest, AreListedInPagesEachOnce) {
  for (std::uint32_t service = 10; service < 160; ++service) ask(terms(service, ""));
  std::multiset<Bytes> listed;
  LeasesRequest request;
  for (const std::size_t size : {100U, 50U}) {
    leases.ledger().list(request, [&](const Reply& reply) {
      EXPECT_EQ(reply.items.size(), size);
      listed.insert(reply.items.begin(), reply.items.end());
      request.from = reply.document;
    });
  }
  EXPECT_TRUE(request.from.empty());
  for (int service = 10; service < 160; ++service)
    EXPECT_EQ(listed.count(find(key_of(service)).document), 1U);
}

class LeasesAmongThree : public LeasesTest {
 protected:
  LeasesAmongThree() : LeasesTest{3} {}

  static bool signs(const Reply& reply, const Lease& lease) {
    return std::ranges::count(reply.items, signed_by(lease.to_document(), {0})) == 1;
  }
  // Whether another authority that asks about `name` is shown a majority's word for the service.
  bool proves_holder(int service) {
    bool proven = false;
    leases.ledger().find_holders({name, 0}, [&](const Reply& reply) {
      for (const Bytes& item : reply.items) {
        const std::optional<Document> papers = Document::parse(item);
        const auto lease = papers ? Lease::read(*papers, view.network(), office.wall()) : std::nullopt;
        proven = proven ||
                 (lease && lease->claim.name == name && lease->claim.identity.signing == key_of(service) &&
                  is_granted(*papers, view.network(), office.wall()));
      }
    });
    return proven;
  }
};

TEST_F(LeasesAmongThree, AreVotedForThenLockedThenSignedThenKept) {
  EXPECT_EQ(ask(first).items, std::vector<Bytes>{votes(first, {0})});
  EXPECT_FALSE(proves_holder(10));
  std::optional<Reply> reply;
  present(first, votes(first, {0, 1}), reply);
  EXPECT_TRUE(proves_holder(10));
  EXPECT_EQ(leases.poll(), office.now + 3s);
  EXPECT_FALSE(reply);
  office.now += 3s;
  leases.poll();
  EXPECT_TRUE(signs(reply.value(), first));
  EXPECT_EQ(find(name).status, Status::kNotFound);
  EXPECT_EQ(keep(first, {1, 2, 9}).document, signed_by(first.to_document(), {0, 1, 2}));
  EXPECT_TRUE(is_held_by(name, 10));
  EXPECT_TRUE(proves_holder(10));
}

TEST_F(LeasesAmongThree, GetOneVoteAtATimeWhichLapsesOrYieldsToAMajority) {
  ask(first);
  EXPECT_EQ(ask(terms(11, name)).status, Status::kBusy);
  office.now += 10s;
  const Lease second = terms(11, name);
  EXPECT_EQ(ask(second).items, std::vector<Bytes>{votes(second, {0})});
  EXPECT_TRUE(signs(ask(first, {1, 2}), first));
}

TEST_F(LeasesAmongThree, AreSignedForOneRivalOnlyThoughALiarVotesForBoth) {
  const Lease second = terms(11, name);
  std::optional<Reply> reply;
  present(first, votes(first, {0, 2}), reply);
  EXPECT_EQ(ask(second, {1, 2}).status, Status::kBusy);
  office.now = leases.poll();
  leases.poll();
  EXPECT_TRUE(signs(reply.value(), first));
  go_to(first.expires - 1ms);
  EXPECT_EQ(ask(second, {1, 2}).status, Status::kTaken);
}

TEST_F(LeasesAmongThree, AreNotSignedOnceTheirLockHasLapsed) {
  std::optional<Reply> reply;
  present(first, votes(first, {0, 1}), reply);
  office.now += 15s;
  leases.poll();
  EXPECT_EQ(reply.value().encode(), Reply{Status::kBusy}.encode());
}

TEST_F(LeasesAmongThree, AreNeitherSignedNorKeptOnForgedPapers) {
  const auto moved = [&](const Bytes& papers, DocumentKind kind) {
    return Document::parse(papers)->with_body(kind, to_bytes(first.to_document().body())).encode();
  };
  const Bytes for_another = votes(terms(10, "b.anon"), {1, 2});
  for (const Bytes& papers :
       {votes(first, {1}), votes(first, {1, 8, 9}), moved(for_another, DocumentKind::kLeaseVote)})
    EXPECT_EQ(present(first, papers).items, std::vector<Bytes>{votes(first, {0})});
  EXPECT_EQ(keep(first, {1, 8, 9}).status, Status::kBadSignature);
  EXPECT_EQ(present(first, moved(votes(first, {1, 2}), DocumentKind::kLease)).status, Status::kBadSignature);
  EXPECT_EQ(find(name).status, Status::kNotFound);
}

TEST_F(LeasesAmongThree, KeepAGrantedLeaseOverTheirOwnSignatureButNotOverAnotherGrant) {
  ASSERT_TRUE(signs(ask(first, {0, 1}), first));
  EXPECT_EQ(keep(terms(11, name), {1, 2}).status, Status::kOk);
  EXPECT_EQ(keep(first, {0, 1}).status, Status::kTaken);
  EXPECT_TRUE(is_held_by(name, 11));
}

// A liar could otherwise show a rival's old votes until the lease ran out.
TEST_F(LeasesAmongThree, AreRenewedWithoutWaitingForTheOthers) {
  keep(first, {1, 2});
  go_to(kNoon + 24h);
  const Lease renewal = terms(10, name);
  std::optional<Reply> reply;
  present(renewal, votes(renewal, {0, 1}), reply);
  EXPECT_TRUE(signs(reply.value(), renewal));
}

// In each of the next four, a service and one liar could otherwise finish a lease in secret, and then let
// a second key have the name from the third authority.
TEST_F(LeasesAmongThree, StayProvableWhenTheServiceAsksAgainWithoutVotes) {
  ASSERT_TRUE(signs(ask(first, {0, 1}), first));
  ask(first);
  EXPECT_TRUE(proves_holder(10));
}

TEST_F(LeasesAmongThree, StayProvableAfterARename) {
  ASSERT_TRUE(signs(ask(first, {0, 1}), first));
  keep(first, {0, 1});
  ASSERT_EQ(keep(terms(10, "b.anon", 1), {0, 1}).status, Status::kOk);
  EXPECT_TRUE(proves_holder(10));
}

TEST_F(LeasesAmongThree, StayProvableWhenVotesForBrieferTermsFollow) {
  const Lease brief{first.claim, first.ipv4, kNoon + 1s};
  std::array<std::optional<Reply>, 2> replies;
  present(first, votes(first, {0, 1}), replies[0]);
  present(brief, votes(brief, {0, 1}), replies[1]);
  go_to(brief.expires);
  EXPECT_TRUE(proves_holder(10)) << "while it is locked";
  office.now = leases.poll();
  leases.poll();
  ASSERT_TRUE(signs(replies[0].value(), first));
  EXPECT_TRUE(proves_holder(10));
}

TEST_F(LeasesAmongThree, AreNotProlongedWithoutVotes) {
  const Lease brief{first.claim, first.ipv4, kNoon + 1min};
  ASSERT_TRUE(signs(ask(brief, {0, 1}), brief));
  go_to(brief.expires - 1s);
  EXPECT_EQ(ask(first).items, std::vector<Bytes>{votes(first, {0})});
  const Lease longer{first.claim, first.ipv4, brief.expires + 5s};
  EXPECT_FALSE(signs(ask(longer), longer));
  go_to(brief.expires);
  std::optional<Reply> reply;
  present(first, votes(first, {0, 1}), reply);
  EXPECT_FALSE(reply) << "the others must be asked again";
}

// With three authorities a period of 5 s has two rounds of 1.67 s, and this one starts at `start`.
class AgreementTest : public OfficeTest {
 protected:
  AgreementTest() : OfficeTest{3} {
    agreement.poll(true);
    go_to(start);
    agreement.poll(true);
  }
  Status vote(int origin, std::initializer_list<int> signers, const RelayList& list) {
    const Bytes body = Writer{}.bytes(key_of(origin)).bytes(list.encode()).finish();
    return agreement.receive(key_of(1), signed_by({DocumentKind::kListVote, body}, signers));
  }
  // Whether this is the list that the authority signs, so that one more signature puts it in force.
  bool agrees_on(const RelayList& list) {
    go_to(start + 3400ms);
    agreement.poll(true);
    const Document signature = list.to_document().sign(identity_from(1).signing);
    agreement.receive(
        key_of(1),
        signature.with_body(DocumentKind::kRelayList, Writer{}.u48(millis_of(start)).finish()).encode());
    return view.catalogue().document().encode() == signed_by(list.to_document(), {0, 1});
  }

  const WallTime start = kNoon + 5s;
  const RelayList empty{start, start + Agreement::kListLife};
  const RelayList full{start, start + Agreement::kListLife, {{{1}, 20}}};
  RelayRegistry registry{view.network()};
  Agreement agreement{office, registry};
};

TEST_F(AgreementTest, CountsALateVoteOnlyIfAnotherHasPassedItOn) {
  EXPECT_EQ(vote(1, {1}, full), Status::kOk);
  go_to(start + 1700ms);
  EXPECT_EQ(vote(2, {2}, empty), Status::kStale);
  EXPECT_EQ(vote(2, {2, 9}, empty), Status::kStale);
  EXPECT_EQ(vote(2, {2, 1}, full), Status::kOk);
  EXPECT_FALSE(agrees_on(empty));
  EXPECT_TRUE(agrees_on(full));
  EXPECT_EQ(vote(2, {0, 1, 2}, empty), Status::kStale);
}

TEST_F(AgreementTest, DiscardsBothVotesOfOneWhoVotesTwice) {
  vote(1, {1}, full);
  vote(2, {2}, full);
  vote(2, {2}, empty);
  EXPECT_TRUE(agrees_on(empty));
}

TEST_F(AgreementTest, SignsNothingOnForgedMisdatedOrOversizedVotes) {
  EXPECT_EQ(vote(1, {2}, empty), Status::kBadSignature);
  EXPECT_EQ(vote(9, {9, 1, 2}, empty), Status::kBadSignature);
  for (const WallTime other : {start - 5s, start + 1s, start + 10s})
    EXPECT_EQ(vote(1, {1}, {other}), Status::kStale);
  // It must still fit in a request when it is passed on.
  EXPECT_EQ(vote(1, {1}, {start, start, {}, Bytes(kMostPeerRequestBytes - 200)}), Status::kMalformed);
  EXPECT_FALSE(agrees_on(empty));
}

}  // namespace
}  // namespace spindrift
