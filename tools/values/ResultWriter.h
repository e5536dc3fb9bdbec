// Sends results where --output says.
#pragma once

#include "tools/support/OutputFile.h"
#include "tools/values/HostTensor.h"
#include "tools/values/Signature.h"

#include <map>
#include <span>
#include <string>
#include <vector>

namespace tensmith::tools {

class ResultWriter {
public:
  /// Opens the files, so that a bad path is reported before the model runs.
  ResultWriter(std::span<const std::string> destinations, std::span<const Port> results);

  /// Whether a destination was given for the result, even one that discards it.
  bool handles(size_t result) const;

  /// No file appears until all are written.
  void write(std::span<const HostTensor> results);

private:
  enum class Format { Discard, Text, Npy, ComplexNpy, Raw };
  struct Destination {
    size_t result;
    Format format;
    OutputFile *file = nullptr;
  };

  Destination open(size_t result, std::string_view text);

  /// In command-line order, which is the order of appending.
  std::vector<Destination> destinations;
  std::map<std::filesystem::path, OutputFile> files;
};

} // namespace tensmith::tools
