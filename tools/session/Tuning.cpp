#include "tools/session/Tuning.h"

#include "tools/support/Error.h"

#include <nlohmann/json.hpp>

#include <cstring>
#include <fstream>
#include <utility>

namespace tensmith::tools {

using Json = nlohmann::ordered_json;

Tuner readTuning(const std::string &path) {
  std::ifstream file(path);
  if (!file)
    fail("cannot open {}: {}", path, std::strerror(errno));
  std::map<std::string, std::string> best;
  try {
    nlohmann::json all = nlohmann::json::parse(file);
    for (const auto &[product, entry] : all.at("products").items())
      best[product] = entry.at("best");
  } catch (const std::exception &error) {
    fail("{}: not a file that `tensmith tune` wrote: {}", path, error.what());
  }
  return {[best, path, hasWarned = false](const std::string &product,
                                          std::span<const std::string> tiles) mutable {
    auto found = best.find(product);
    auto tile = found == best.end() ? tiles.end() : std::ranges::find(tiles, found->second);
    if (tile == tiles.end() && !std::exchange(hasWarned, true))
      fmt::print(stderr,
                 "warning: {} lacks a tile of this target's for some products, such as {}\n", path,
                 product);
    return size_t(tile == tiles.end() ? 0 : tile - tiles.begin());
  }};
}

std::string formatTuning(const std::string &target,
                         const std::map<std::string, std::vector<TileTime>> &times) {
  Json products = Json::object();
  for (const auto &[product, tiles] : times) {
    products[product]["best"] = std::ranges::min(tiles, {}, &TileTime::microseconds).tile;
    for (const auto &[tile, microseconds] : tiles)
      products[product]["microseconds"][tile] = std::round(100 * microseconds) / 100;
  }
  return Json{{"target", target}, {"products", products}}.dump(2) + "\n";
}

} // namespace tensmith::tools
