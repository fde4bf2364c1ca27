# The script behind opc_embed.
set(rows "")
foreach(file IN LISTS FILES)
  file(RELATIVE_PATH path "${BASE}" "${file}")
  file(READ "${file}" text)
  string(APPEND rows "      {\"${path}\", R\"opc_embedded(${text})opc_embedded\"sv},\n")
endforeach()
file(WRITE "${OUTPUT}" "#include <span>

#include \"support/embedded_file.h\"

namespace opc::embedded {
std::span<const EmbeddedFile> ${FUNCTION}() {
  using namespace std::string_view_literals;
  static constexpr EmbeddedFile kFiles[] = {
${rows}  };
  return kFiles;
}
}  // namespace opc::embedded
")
