// Changes several files of a folder in one step, so that no reader and no crash meets old ones among new ones.
#pragma once

#include <filesystem>
#include <functional>
#include <span>
#include <string_view>

namespace opc::driver {

struct FolderFile {
  std::filesystem::path name;
  std::string_view bytes;
  bool executable = false;
};

// Of the folder's other entries, it removes those that are `stale` and keeps the rest. If no file would change, it does
// nothing. It replaces the files one by one, in order, on a file system that cannot swap two folders, such as NFS, and
// where a swap would lose the working directory or the folder's owner or rights.
void replaceFolder(const std::filesystem::path& folder, std::span<const FolderFile> files,
                   const std::function<bool(const std::filesystem::path& name)>& stale);

}  // namespace opc::driver
