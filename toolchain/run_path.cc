#include "toolchain/run_path.h"

#include <elf.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "support/files.h"

namespace opc::toolchain {
namespace {

using Wanted = std::function<bool(std::string_view)>;

template <class Header, class Section, class Entry>
class Library {
 public:
  explicit Library(std::string& bytes) : bytes_(bytes), bigEndian_(bytes[EI_DATA] == ELFDATA2MSB) {}

  bool prune(const Wanted& wanted) {
    for (uint64_t i = 0; i < field(0, &Header::e_shnum); ++i) {
      if (field(section(i), &Section::sh_type) != SHT_DYNAMIC) continue;
      const uint64_t strings = field(section(field(section(i), &Section::sh_link)), &Section::sh_offset);
      const uint64_t first = field(section(i), &Section::sh_offset);
      return pruneEntries(first, first + field(section(i), &Section::sh_size), strings, wanted);
    }
    return false;
  }

 private:
  static constexpr size_t kWord = sizeof(Entry) / 2;  // an entry is a tag and a value

  uint64_t number(uint64_t at, size_t size) const {
    if (at > bytes_.size() || size > bytes_.size() - at) throw EnvironmentError("the linker wrote a damaged library");
    uint64_t value = 0;
    for (size_t i = 0; i < size; ++i)
      value = value << 8 | static_cast<uint8_t>(bytes_[at + (bigEndian_ ? i : size - 1 - i)]);
    return value;
  }

  template <class Struct, class Field>
  uint64_t field(uint64_t start, Field Struct::* member) const {
    const Struct sample = {};
    const auto offset = reinterpret_cast<const char*>(&(sample.*member)) - reinterpret_cast<const char*>(&sample);
    return number(start + static_cast<uint64_t>(offset), sizeof(Field));
  }

  uint64_t section(uint64_t i) const { return field(0, &Header::e_shoff) + i * sizeof(Section); }

  bool pruneEntries(uint64_t entry, uint64_t end, uint64_t strings, const Wanted& wanted) {
    for (; entry < end; entry += sizeof(Entry)) {
      if (const uint64_t tag = number(entry, kWord); tag != DT_RPATH && tag != DT_RUNPATH) continue;
      const uint64_t start = strings + number(entry + kWord, kWord);
      number(start, 1);  // for its error
      const std::string all = bytes_.data() + start;
      std::string kept;
      size_t keptEnd = 0;
      for (size_t from = 0, to = 0; to < all.size(); from = to + 1) {
        to = std::min(all.find(':', from), all.size());
        if (!wanted(std::string_view(all).substr(from, to - from))) continue;
        kept += (kept.empty() ? "" : ":") + all.substr(from, to - from);
        keptEnd = to;
      }
      if (kept == all) return false;
      // A linker may let a symbol's name share the end of the text, so what follows its last slash stays in place.
      std::fill_n(bytes_.data() + start, all.find_last_of("/:") + 1, '\0');
      if (kept.empty()) {
        bytes_.erase(entry, sizeof(Entry)).insert(end - sizeof(Entry), sizeof(Entry), '\0');
        return true;
      }
      const uint64_t moved = start + keptEnd - kept.size();
      bytes_.replace(moved, kept.size(), kept);
      for (size_t i = 0; i < kWord; ++i)
        bytes_[entry + kWord + (bigEndian_ ? kWord - 1 - i : i)] = static_cast<char>((moved - strings) >> 8 * i);
      return true;
    }
    return false;
  }

  std::string& bytes_;
  bool bigEndian_;
};

}  // namespace

bool pruneRunPath(std::string& library, const Wanted& wanted) {
  if (library.size() < EI_NIDENT || !library.starts_with(ELFMAG)) return false;
  return library[EI_CLASS] == ELFCLASS64 ? Library<Elf64_Ehdr, Elf64_Shdr, Elf64_Dyn>(library).prune(wanted)
                                         : Library<Elf32_Ehdr, Elf32_Shdr, Elf32_Dyn>(library).prune(wanted);
}

}  // namespace opc::toolchain
