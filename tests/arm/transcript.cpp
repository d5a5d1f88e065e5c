// Prints what one cipher back end makes of many inputs, and checks it against the published vectors. `run.sh`
// compares the ARMv8 back end's transcript, made under qemu, with the portable one's.
// Usage: transcript BACKEND FOLDER_OF_VECTORS
#include <cstdio>
#include <fstream>
#include <sstream>
#include <string>

#include "core/crypto/hctr2.hpp"

namespace spindrift {

#ifdef SPINDRIFT_WITHOUT_OPENSSL
const Kernels* portable_kernels() { return nullptr; }
#endif

namespace {

void fill(MutableBytes bytes) {
  static std::uint64_t state = 1;
  for (std::uint8_t& byte : bytes) byte = (state = state * 6364136223846793005 + 1) >> 56U;
}

void print(ByteView bytes) {
  std::string line;
  for (const std::uint8_t byte : bytes)
    line += {"0123456789abcdef"[byte / 16], "0123456789abcdef"[byte % 16]};
  std::puts(line.c_str());
}

void print_transcript(CipherBackend backend) {
  for (std::size_t size = kBlockSize; size <= 1424; size += size < 300 ? 1 : 4) {
    Block key;
    Block block;
    Bytes tweak(size % 35);
    Bytes data(size);
    for (const MutableBytes input : std::initializer_list<MutableBytes>{key, block, tweak, data}) fill(input);
    const Aes128 aes{key, backend};
    print(aes.encrypt(block));
    print(aes.decrypt(block));
    aes.xctr(block, data, UINT32_MAX - size % 64);
    print(data);
    Polyval{key, backend}.update(block, ByteView{data}.first(size - size % kBlockSize));
    print(block);
    Hctr2{key, backend}.encrypt(tweak, data);
    print(data);
    Hctr2{block, backend}.decrypt(tweak, data);
    print(data);
  }
}

// Gives `holds` the key and the other fields of each line. The vectors are not kept in the repository.
bool check_vectors(const std::string& path, const auto& holds) {
  std::ifstream file{path};
  int passed = 0;
  for (std::string line; std::getline(file, line);) {
    if (line.empty() || line.starts_with('#')) continue;
    std::vector<Bytes> fields;
    std::istringstream words{line};
    for (std::string hex; words >> hex;) {
      Bytes& field = fields.emplace_back();
      for (std::size_t i = 0; i + 1 < hex.size(); i += 2)
        field.push_back(std::stoi(hex.substr(i, 2), nullptr, 16));
    }
    if (!holds(KeyView{fields.at(0)}, fields)) {
      std::fprintf(stderr, "%s: wrong answer to %s\n", path.c_str(), line.c_str());
      return false;
    }
    ++passed;
  }
  std::fprintf(stderr, "%s: %d vectors\n", path.c_str(), passed);
  return true;
}

bool matches_vectors(CipherBackend backend, const std::string& folder) {
  const auto polyval = [&](KeyView key, const std::vector<Bytes>& fields) {
    Block hash{};
    Polyval{key, backend}.update(hash, fields.at(1));
    return to_bytes(hash) == fields.at(2);
  };
  const auto hctr2 = [&](KeyView key, const std::vector<Bytes>& fields) {
    Bytes text = fields.at(2);
    Hctr2{key, backend}.encrypt(fields.at(1), text);
    return text == fields.at(3);
  };
  return check_vectors(folder + "/polyval.txt", polyval) &&
         check_vectors(folder + "/hctr2-aes128.txt", hctr2);
}

}  // namespace
}  // namespace spindrift

int main(int argc, char** argv) {
  using namespace spindrift;
  for (const CipherBackend backend : available_backends()) {
    if (argc != 3 || name_of(backend) != argv[1]) continue;
    print_transcript(backend);
    return matches_vectors(backend, argv[2]) ? 0 : 1;
  }
  std::fputs("usage: transcript BACKEND FOLDER_OF_VECTORS, with a back end that this processor has\n",
             stderr);
  return 2;
}
