// NumPy's .npz format: a zip archive of .npy files.
#pragma once

#include "tools/values/HostTensor.h"

#include <memory>
#include <string>
#include <string_view>
#include <vector>

struct zip;

namespace tensmith::tools {

inline constexpr std::string_view kNpzMagic = "PK";

class NpzReader {
public:
  explicit NpzReader(const std::string &path);

  /// The arrays' names, in the order they were saved.
  const std::vector<std::string> &names() const { return arrayNames; }
  HostTensor read(const std::string &name) const;

private:
  std::unique_ptr<zip, void (*)(zip *)> archive;
  std::vector<std::string> arrayNames;
};

} // namespace tensmith::tools
