// Counts of n-grams of integer tokens.
#include "compiler/builder/Indexing.h"
#include "compiler/builder/Reductions.h"
#include "compiler/import/onnx/Rules.h"

#include <algorithm>

namespace tensmith::onnx {
namespace {

using enum ElementType;

constexpr int64_t kLongestGram = 64;

template <typename Element>
Tensor constantOf(Builder &builder, ElementType type, const std::vector<Element> &elements) {
  return builder.constant(type, {std::ssize(elements)}, std::as_bytes(std::span(elements)));
}

/// How often each row of `grams` occurs in each row of `tokens`, with up to `skips` between tokens.
Tensor countGrams(Tensor tokens, Tensor grams, int64_t skips) {
  Builder &builder = tokens.builder();
  int64_t size = grams.dim(1).constantTerm();
  Dim length = tokens.dim(1), strides = size == 1 ? Dim(1) : min(skips + 1, length);
  return reduce(builder, {tokens.dim(0), grams.dim(0)}, {strides, length}, F32, Reduction::Sum,
                [&](Indices i, Indices k) {
                  Exprs fits = {length - 1 - k[1] - (size - 1) * (k[0] + 1)};
                  Scalar matches = builder.holds(fits);
                  for (int64_t n = 0; n < size; ++n)
                    matches = matches & (tokens.atIf({i[0], k[1] + n * (k[0] + 1)}, fits) ==
                                         grams.at({i[1], n}));
                  return matches;
                });
}

Values lowerTfIdf(Node &node) {
  Builder &builder = node.builder;
  Tensor x = node.tensor(0);
  requireInteger(x, "the input");
  if (x.rank() != 1)
    requireRank(x, 2, "the input");
  Tensor tokens = convert(x.rank() == 1 ? unsqueeze(x, {0}) : x, I64);
  std::vector<int64_t> pool = node.integers("pool_int64s"), starts = node.integers("ngram_counts");
  std::vector<int64_t> targets = node.integers("ngram_indexes");
  int64_t shortest = node.positive("min_gram_length"), longest = node.positive("max_gram_length");
  int64_t skips = std::clamp<int64_t>(node.integer("max_skip_count"), 0, INT32_MAX);
  starts.push_back(std::ssize(pool));
  if (starts.size() < 2 || std::ssize(starts) > kLongestGram || starts[0] < 0 ||
      !std::ranges::is_sorted(starts))
    node.fail("ngram_counts must list from 1 to {} rising positions in the pool", kLongestGram - 1);
  if (targets.empty() || std::ranges::min(targets) < 0 || std::ranges::max(targets) > INT32_MAX)
    node.fail("ngram_indexes must list positions in the result");

  Tensors pieces;
  for (int64_t size = 1; size < std::ssize(starts); ++size) {
    std::vector<int64_t> part(pool.begin() + starts[size - 1], pool.begin() + starts[size]);
    Tensor grams = reshape(constantOf(builder, I64, part), {std::ssize(part) / size, size});
    pieces.push_back(shortest <= size && size <= longest
                         ? countGrams(tokens, grams, skips)
                         : full(builder, F32, {tokens.dim(0), grams.dim(0)}, 0));
  }
  Tensor counts = tensmith::concatenate(pieces, 1), places = constantOf(builder, I64, targets);
  requireShape(places, {counts.dim(1)}, "ngram_indexes");

  enum Mode : uint8_t { Tf, Idf, TfIdf };
  Mode mode = node.choice<Mode>("mode", {{"TF", Tf}, {"IDF", Idf}, {"TFIDF", TfIdf}});
  if (mode == Idf)
    counts = elementwise(counts, [](Scalar count) { return minimum(count, 1); });
  if (std::vector<double> weights = node.reals("weights"); mode != Tf && !weights.empty())
    counts =
        elementwiseOnto(counts, convert(constantOf(builder, F64, weights), F32), std::multiplies());
  Tensor result =
      scatterElements(full(builder, F32, {tokens.dim(0), std::ranges::max(targets) + 1}, 0),
                      rearrange(places, broadcastView(builder, places.shape(), counts.shape())),
                      counts, 1, std::plus());
  return {x.rank() == 1 ? selectAt(result, 0, 0) : result};
}

constexpr Rule kRules[] = {{"TfIdfVectorizer", lowerTfIdf}};

} // namespace

Rules ngramRules() { return kRules; }

} // namespace tensmith::onnx
