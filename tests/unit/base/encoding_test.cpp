#include <gtest/gtest.h>

#include "core/base/address.hpp"
#include "core/base/datagram_sink.hpp"
#include "core/base/reader.hpp"
#include "core/base/text.hpp"
#include "core/base/writer.hpp"

namespace spindrift {
namespace {

TEST(Writer, WritesBigEndianFieldsThatTheReaderReadsBack) {
  Writer out;
  out.u8(1).u16(0x0203).u32(0x04050607).u48(0x08090a0b0c0d).u64(0xfffefdfcfbfaf9f8).sized(2, bytes_of("hi"));
  const Bytes bytes = out.finish();
  EXPECT_EQ(bytes, (Bytes{1,    2,    3,    4,    5,    6,    7,    8,    9, 10, 11,  12, 13,
                          0xff, 0xfe, 0xfd, 0xfc, 0xfb, 0xfa, 0xf9, 0xf8, 0, 2,  'h', 'i'}));
  Reader in{bytes};
  EXPECT_EQ(in.u8(), 1);
  EXPECT_EQ(in.u16(), 0x0203);
  EXPECT_EQ(in.u32(), 0x04050607U);
  EXPECT_EQ(in.u48(), 0x08090a0b0c0dU);
  EXPECT_EQ(in.u64(), 0xfffefdfcfbfaf9f8U);
  EXPECT_FALSE(in.done());
  EXPECT_EQ(text_of(in.sized(2)), "hi");
  EXPECT_TRUE(in.done());
}

TEST(Writer, KeepsTheLowBytesOfAWideValue) {
  EXPECT_EQ(Writer{}.u16(0x123456).finish(), (Bytes{0x34, 0x56}));
}

TEST(SpanWriterDeathTest, FillsItsBufferAndStopsRatherThanOverrun) {
  ByteArray<3> buffer{};
  SpanWriter out{buffer};
  out.u16(0x0102);
  EXPECT_EQ(out.room(), 1U);
  EXPECT_EQ(to_bytes(out.written()), (Bytes{1, 2}));
  EXPECT_DEATH(out.u16(0), "");
}

TEST(Reader, FailsForGoodAtTheFirstReadPastTheEnd) {
  const Bytes bytes{1, 2, 3};
  Reader in{bytes};
  EXPECT_EQ(in.u32(), 0U);
  EXPECT_EQ(in.u8(), 0);
  EXPECT_EQ(in.array<2>(), (ByteArray<2>{}));
  EXPECT_TRUE(in.rest().empty());
  EXPECT_FALSE(in.ok());
  EXPECT_FALSE(in.done());
}

TEST(Reader, RefusesALengthThatPromisesMoreThanThereIs) {
  const Bytes bytes(16, 0xff);
  for (const std::size_t width : {1, 2, 4, 8}) {
    Reader in{bytes};
    EXPECT_TRUE(in.sized(width).empty());
    EXPECT_FALSE(in.ok());
  }
}

TEST(Reader, FailsOnAnUnmetRequirement) {
  Reader in{bytes_of("ab")};
  in.require(true);
  EXPECT_EQ(in.remaining(), 2U);
  in.require(false);
  in.require(true);
  EXPECT_EQ(in.remaining(), 0U);
  EXPECT_FALSE(in.ok());
}

TEST(DatagramRun, SplitsWithAShortLastOneAndReportsAnEmptyOne) {
  const auto sizes = [](std::size_t total) {
    const Bytes run(total);
    std::vector<std::size_t> seen;
    for_each_datagram(ByteView{run}, 4, [&](ByteView each) { seen.push_back(each.size()); });
    return seen;
  };
  EXPECT_EQ(sizes(8), (std::vector<std::size_t>{4, 4}));
  EXPECT_EQ(sizes(9), (std::vector<std::size_t>{4, 4, 1}));
  EXPECT_EQ(sizes(0), (std::vector<std::size_t>{0}));
}

TEST(Base32, MatchesRfc4648) {
  const std::array spellings{"", "my", "mzxq", "mzxw6", "mzxw6yq", "mzxw6ytb", "mzxw6ytboi"};
  for (std::size_t size = 0; size < spellings.size(); ++size) {
    const ByteView plain = bytes_of("foobar").first(size);
    EXPECT_EQ(to_base32(plain), spellings[size]);
    EXPECT_EQ(from_base32(spellings[size]), to_bytes(plain));
  }
  EXPECT_EQ(from_base32("MZXW6"), to_bytes(bytes_of("foo")));
}

TEST(Base32, RoundTripsEveryByteAtEveryAlignment) {
  Bytes bytes;
  for (int i = 0; i < 5 * 256; ++i) bytes.push_back(static_cast<std::uint8_t>(i / 5));
  EXPECT_EQ(from_base32(to_base32(bytes)), bytes);
}

TEST(Base32, GivesAValueOneSpelling) {
  for (const char* text : {"mz", "m", "mya", "my======", "m1", "m y", "m\xff"}) {
    EXPECT_FALSE(from_base32(text)) << text;
  }
}

TEST(Numbers, AreBareDecimalsWithinTheirBound) {
  EXPECT_EQ(parse_number("65535", 65535), 65535U);
  for (const char* text : {"65536", "", "-1", "+1", " 1", "1 ", "0x1", "1.0", "18446744073709551617"}) {
    EXPECT_FALSE(parse_number(text, 65535)) << text;
  }
}

TEST(IpAddress, RoundTripsBothFamilies) {
  const IpAddress v4 = IpAddress::parse("10.1.2.3").value();
  EXPECT_EQ(v4, IpAddress::v4(0x0a010203));
  EXPECT_EQ(v4, IpAddress::parse("::ffff:10.1.2.3"));
  EXPECT_EQ(v4.v4_value(), 0x0a010203U);
  EXPECT_EQ(to_bytes(v4.octets()), (Bytes{10, 1, 2, 3}));
  EXPECT_EQ(v4.to_string(), "10.1.2.3");
  const IpAddress v6 = IpAddress::parse("FD00:0:0::1").value();
  EXPECT_FALSE(v6.is_v4());
  EXPECT_EQ(v6.octets().size(), 16U);
  EXPECT_EQ(v6.to_string(), "fd00::1");
}

TEST(IpAddress, RefusesAnythingElse) {
  for (const char* text : {"", "10.1.2", "10.1.2.256", "010.1.2.3", "10.1.2.3 ", "fd00::1::2", "host"}) {
    EXPECT_FALSE(IpAddress::parse(text)) << text;
  }
  EXPECT_FALSE(IpAddress::parse(std::string_view{"10.1.2.3\0x", 10}));
}

TEST(Endpoint, NeedsAPortUnlessThereIsADefault) {
  for (const char* text : {"10.1.2.3:1", "[fd00::1]:65535"}) {
    EXPECT_EQ(Endpoint::parse(text, 53).value().to_string(), text);
  }
  EXPECT_EQ(Endpoint::parse("10.1.2.3", 53).value().to_string(), "10.1.2.3:53");
  EXPECT_EQ(Endpoint::parse("fd00::1:7", 53).value().to_string(), "[fd00::1:7]:53");
  for (const char* text :
       {"10.1.2.3", "10.1.2.3:", "10.1.2.3:0", "10.1.2.3:65536", "fd00::1:7", ":7", "[:7"}) {
    EXPECT_FALSE(Endpoint::parse(text)) << text;
  }
}

TEST(IpPrefix, ContainsExactlyTheAddressesThatShareItsBits) {
  constexpr std::uint32_t kBase = 0x0ac35a96;
  for (unsigned length = 0; length <= 32; ++length) {
    const IpPrefix prefix{IpAddress::v4(kBase), length};
    for (unsigned bit = 0; bit < 32; ++bit) {
      EXPECT_EQ(prefix.contains(IpAddress::v4(kBase ^ (0x80000000U >> bit))), bit >= length);
    }
  }
}

TEST(IpPrefix, KeepsTheFamiliesApart) {
  const auto prefix = [](const char* text) { return IpPrefix::parse(text).value(); };
  EXPECT_FALSE(prefix("::/0").overlaps(prefix("0.0.0.0/0")));
  EXPECT_TRUE(prefix("10.200.0.0/16").overlaps(prefix("10.192.0.0/10")));
  EXPECT_TRUE(prefix("fd00::/8").overlaps(prefix("fd00::1/128")));
  EXPECT_FALSE(prefix("10.128.0.0/10").overlaps(prefix("10.192.0.0/10")));
  EXPECT_EQ(prefix("fd00::/8").to_string(), "fd00::/8");
  for (const char* text : {"10.0.0.0", "10.0.0.0/", "10.0.0.0/33", "fd00::/129", "/8"}) {
    EXPECT_FALSE(IpPrefix::parse(text)) << text;
  }
}

}  // namespace
}  // namespace spindrift
