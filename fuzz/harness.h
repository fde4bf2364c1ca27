// What the fuzz targets share.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string_view>

#include "diagnostics/diagnostic.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer names it.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size);

namespace opc::fuzz {

// Each target defines it. Meanwhile no file outside folder() can be read.
void tryInput(std::string_view input);

// The process's own, which is removed when it ends.
const std::filesystem::path& folder();

// Writes a file in folder().
std::filesystem::path put(std::string_view name, std::string_view text);

// Aborts if the promise is broken.
void require(bool holds, std::string_view promise, std::string_view evidence = {});

// Requires that every span lies in its file, and that the diagnostics can be rendered in every format.
void renderAll(const Sources& sources, const Diagnostics& diagnostics);

void requireNoError(const Sources& sources, const Diagnostics& diagnostics, std::string_view promise);

}  // namespace opc::fuzz
