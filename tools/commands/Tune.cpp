// Round `n` compiles the whole model with each product's `n`th tile, so that a product is timed
// among its real neighbours, with its real epilogue.
#include "tools/commands/Tune.h"

#include "tools/session/Tuning.h"
#include "tools/support/Error.h"
#include "tools/support/OutputFile.h"
#include "tools/support/Text.h"
#include "tools/values/ReadValues.h"

#include <algorithm>
#include <array>

namespace tensmith::tools {
namespace {

/// The median, over some calls, of the time that the launches with each label take.
std::map<std::string, double> microsecondsByLabel(Session &session) {
  constexpr size_t kCalls = 7;
  std::map<std::string, std::array<double, kCalls>> all;
  for (size_t call = 0; call < kCalls; ++call)
    for (const tensmith_launch_event &launch : session.invokeProfiled())
      all[launch.label][call] += double(launch.end_ns - launch.start_ns) / 1e3;
  std::map<std::string, double> medians;
  for (auto &[label, times] : all) {
    std::ranges::sort(times);
    medians[label] = times[kCalls / 2];
  }
  return medians;
}

} // namespace

bool tune(const TuneOptions &options) {
  requireDifferentFiles(options.outputPath, options.run.session.model.path);
  if (options.run.session.model.compile.targets.size() > 1)
    fail<UsageError>("tune takes one --target");
  OutputFile file(options.outputPath);
  std::map<std::string, std::vector<TileTime>> times;
  std::string target;
  for (size_t round = 0; round < options.candidates; ++round) {
    std::map<std::string, std::string> tried;
    auto choose = [&](const std::string &product, std::span<const std::string> tiles) {
      if (round < tiles.size())
        tried[product] = tiles[round];
      return round < tiles.size() ? round : 0;
    };
    SessionOptions own = options.run.session;
    own.model.compile.tuner = {choose, true};
    auto module = std::make_shared<LoadedModule>(own.model);
    if (tried.empty() && round == 0)
      fail("{}: there is nothing to tune; only a GPU target's matrix products have tiles to choose",
           own.model.path);
    if (tried.empty())
      break;
    Session session(own, module);
    target = session.target();
    session.setInputs(
        readInputs(options.run.inputs, session.signature().inputs, MissingInputs::Generate));
    session.invoke();
    if (!ResultHandler(options.run, session.signature().results)
             .handle(session.results(), stdout)) {
      for (const auto &[product, tile] : tried)
        fmt::print("{}: {}\n", product, tile);
      return false;
    }
    for (const auto &[label, microseconds] : microsecondsByLabel(session))
      if (tried.contains(label))
        times[label].push_back({tried[label], microseconds});
  }
  file.write(formatTuning(target, times));
  file.commit();

  double before = 0, after = 0;
  for (const auto &[product, tiles] : times) {
    before += tiles.front().microseconds;
    after += std::ranges::min(tiles, {}, &TileTime::microseconds).microseconds;
  }
  fmt::print("{} on {}: {:.1f} us with the cost model's tiles, {:.1f} us with the best\n",
             countOf(times.size(), "product"), target, before, after);
  return true;
}

} // namespace tensmith::tools
