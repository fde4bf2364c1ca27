#include "fuzz/harness.h"

#include <fmt/format.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <fstream>

#include "diagnostics/json.h"
#include "diagnostics/text.h"
#include "support/files.h"

namespace opc::fuzz {
namespace {

namespace fs = std::filesystem;

bool confined = false;

bool canRead(const fs::path& path) {
  try {
    readFile(path);
    return true;
  } catch (const EnvironmentError&) {
    return false;
  }
}

class Folder {
 public:
  Folder() {
    std::string name = (fs::temp_directory_path() / "opc-fuzz-XXXXXX").string();
    require(mkdtemp(name.data()) != nullptr, "a temporary folder can be made", name);
    inside = fs::canonical(name) / "inside";
    fs::create_directory(inside);
    std::ofstream(outsideFile()) << '\n';
  }
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder() {
    std::error_code ignored;
    fs::remove_all(inside.parent_path(), ignored);
  }

  fs::path outsideFile() const { return inside / ".." / "outside"; }

  fs::path inside;
};

const Folder& ownFolder() {
  static const Folder kFolder;
  return kFolder;
}

bool isInside(const fs::path& path) { return path.lexically_normal().native().starts_with((folder() / "").native()); }

void requireInFile(const Sources& sources, Span span, const Diagnostic& diagnostic) {
  if (!span.file) return;
  require(span.file.index < sources.size() && span.begin <= span.end && span.end <= sources[span.file].text.size(),
          "a span lies in its file", diagnostic.message);
}

}  // namespace

const fs::path& folder() { return ownFolder().inside; }

fs::path put(std::string_view name, std::string_view text) {
  fs::path path = folder() / name;
  require(static_cast<bool>(std::ofstream(path, std::ios::binary) << text << std::flush), "a file can be written");
  return path;
}

void require(bool holds, std::string_view promise, std::string_view evidence) {
  if (holds) return;
  fmt::print(stderr, "broken promise: {}\n{}\n", promise, evidence);
  std::abort();
}

void renderAll(const Sources& sources, const Diagnostics& diagnostics) {
  for (const Diagnostic& diagnostic : diagnostics.all()) {
    requireInFile(sources, diagnostic.span, diagnostic);
    for (const Label& label : diagnostic.secondary) requireInFile(sources, label.span, diagnostic);
    if (diagnostic.fix) requireInFile(sources, diagnostic.fix->span, diagnostic);
  }
  if (diagnostics.all().empty()) return;
  const Report report(sources, diagnostics);
  const std::string text = renderText(report, false);
  require(text.find_first_of(std::string_view("\0\r\x1B", 3)) == std::string::npos,
          "no input reaches the terminal as a control character", text);
  // They are slow, and share what is delicate with the text.
  if (text.size() % 16 == 0) renderJson(report, {}, {});
  if (text.size() % 16 == 1) renderSarif(report, {});
  if (text.size() % 16 == 2) renderText(report, true);
}

void requireNoError(const Sources& sources, const Diagnostics& diagnostics, std::string_view promise) {
  if (diagnostics.errorCount() > 0) require(false, promise, renderText(Report(sources, diagnostics), false));
}

}  // namespace opc::fuzz

// NOLINTBEGIN(readability-identifier-naming, bugprone-reserved-identifier): the linker and libFuzzer name these.
extern "C" {

// An `import` or `#include` can spell any path, even through macros. So the linker sends opc's reading through here.
std::FILE* __real_fopen(const char* path, const char* mode);
std::FILE* __wrap_fopen(const char* path, const char* mode) {
  if (!opc::fuzz::confined || mode[0] != 'r' || opc::fuzz::isInside(path)) return __real_fopen(path, mode);
  errno = EACCES;
  return nullptr;
}

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace opc::fuzz;
  const Folder& own = ownFolder();
  confined = true;
  static const bool kLeaks = canRead(own.outsideFile());
  require(!kLeaks, "a target cannot read outside its folder");
  tryInput({reinterpret_cast<const char*>(data), size});
  confined = false;
  return 0;
}
}
// NOLINTEND(readability-identifier-naming, bugprone-reserved-identifier)
