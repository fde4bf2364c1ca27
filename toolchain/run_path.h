// The run path of an ELF library: the folders, in DT_RPATH or DT_RUNPATH, where the loader seeks what it needs.
#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace opc::toolchain {

// Takes the folders that are not wanted out of the library's bytes, and returns whether there were any.
bool pruneRunPath(std::string& library, const std::function<bool(std::string_view folder)>& wanted);

}  // namespace opc::toolchain
