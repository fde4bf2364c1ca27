// Makes an installed program, and the libraries in its folder, stop asking the loader for libraries they never call.
// usage: drop_needed PROGRAM FOLDER NAME...   a name is the start of a library's, such as libicu
#include <link.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "support/files.h"

namespace {

namespace fs = std::filesystem;

template <class Struct>
Struct structAt(const std::string& bytes, size_t offset) {
  Struct value{};
  bytes.copy(reinterpret_cast<char*>(&value), sizeof value, offset);
  return value;
}

// The later entries of the dynamic section move up, and DT_NULL, which is zero, fills its end.
void dropNeeded(const fs::path& file, const std::vector<std::string_view>& unused) {
  std::string bytes = opc::readFile(file);
  if (!bytes.starts_with(ELFMAG)) return;
  const auto header = structAt<ElfW(Ehdr)>(bytes, 0);
  const auto section = [&](size_t i) { return structAt<ElfW(Shdr)>(bytes, header.e_shoff + i * header.e_shentsize); };
  for (size_t i = 0; i < header.e_shnum; ++i) {
    const auto dynamic = section(i);
    if (dynamic.sh_type != SHT_DYNAMIC) continue;
    std::string kept;
    for (size_t at = dynamic.sh_offset; at < dynamic.sh_offset + dynamic.sh_size; at += sizeof(ElfW(Dyn))) {
      const auto entry = structAt<ElfW(Dyn)>(bytes, at);
      if (entry.d_tag == DT_NEEDED) {
        const std::string_view name = &bytes.at(section(dynamic.sh_link).sh_offset + entry.d_un.d_val);
        if (std::ranges::any_of(unused, [&](std::string_view start) { return name.starts_with(start); })) continue;
      }
      kept.append(bytes, at, sizeof entry);
    }
    if (kept.size() == dynamic.sh_size) return;
    kept.resize(dynamic.sh_size);
    const fs::perms permissions = fs::status(file).permissions();
    opc::writeFile(file, bytes.replace(dynamic.sh_offset, kept.size(), kept));
    fs::permissions(file, permissions);
  }
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 4) throw opc::EnvironmentError("usage: drop_needed PROGRAM FOLDER NAME...");
  const std::vector<std::string_view> unused(argv + 3, argv + argc);
  std::vector<fs::path> files{argv[1]};
  for (const fs::directory_entry& entry : fs::directory_iterator(argv[2])) {
    if (fs::is_regular_file(entry.symlink_status())) files.push_back(entry.path());
  }
  for (const fs::path& file : files) dropNeeded(file, unused);
} catch (const std::exception& error) {
  std::fprintf(stderr, "drop_needed: %s\n", error.what());
  return 1;
}
