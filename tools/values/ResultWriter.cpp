#include "tools/values/ResultWriter.h"

#include "tools/support/Error.h"
#include "tools/support/Text.h"
#include "tools/values/Npy.h"
#include "tools/values/TensorText.h"

#include <algorithm>

namespace tensmith::tools {

ResultWriter::ResultWriter(std::span<const std::string> texts, std::span<const Port> results) {
  PortBinder binder(results, "result");
  for (const std::string &text : texts) {
    auto [named, value] = binder.splitName(text);
    bool isDestination = value.empty() || value == "-" || value.find_first_of("@+") == 0;
    if (size_t equals = value.find('='); !isDestination && !named && equals != value.npos)
      fail("--output: no result is named {}; {}", quote(trim(value.substr(0, equals))),
           binder.describeAll());
    if (!isDestination)
      fail<UsageError>("--output takes @FILE, +FILE, - or nothing; did you mean @{}?", value);
    size_t result = withPlace("--output", [&, named = named] { return binder.take(named); });
    Destination &destination = destinations.emplace_back(open(result, value));
    if (destination.format == Format::Npy && results[result].savesAsComplex)
      destination.format = Format::ComplexNpy;
  }
}

ResultWriter::Destination ResultWriter::open(size_t result, std::string_view text) {
  if (text.empty())
    return {result, Format::Discard};
  if (text == "-")
    return {result, Format::Text};

  std::string path(trim(text.substr(1)));
  if (lowercase(path).ends_with(".npz"))
    fail("{}: results are saved as .npy files, not as .npz", path);
  auto mode = text.starts_with('+') ? OutputFile::Mode::Append : OutputFile::Mode::Replace;
  auto key = (std::filesystem::current_path() / path).lexically_normal();
  auto [entry, isNew] = files.try_emplace(key, path, mode);
  if (!isNew && mode == OutputFile::Mode::Replace && !std::filesystem::is_other(key))
    fail("{0}: one result would overwrite another; write +{0} to append", path);
  return {result, lowercase(path).ends_with(".npy") ? Format::Npy : Format::Raw, &entry->second};
}

bool ResultWriter::handles(size_t result) const {
  return std::ranges::count(destinations, result, &Destination::result) > 0;
}

void ResultWriter::write(std::span<const HostTensor> results) {
  for (const Destination &destination : destinations) {
    const HostTensor &tensor = results[destination.result];
    if (destination.format == Format::Text)
      fmt::print("{}\n", formatTensor(tensor));
    if (!destination.file)
      continue;
    // The file may be standard output.
    std::fflush(stdout);
    if (destination.format != Format::Raw)
      destination.file->write(npyHeader(tensor.type(), destination.format == Format::ComplexNpy));
    destination.file->write(tensor.bytes());
  }
  for (auto &[path, file] : files)
    file.commit();
}

} // namespace tensmith::tools
