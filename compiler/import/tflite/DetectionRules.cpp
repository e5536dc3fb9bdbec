// Ops that choose among the boxes that a detector proposes.

// Otherwise FlexBuffers' header needs a library, to parse numbers in strings.
#define FLATBUFFERS_LOCALE_INDEPENDENT 0

#include "compiler/builder/Detection.h"
#include "compiler/builder/Indexing.h"
#include "compiler/builder/Reductions.h"
#include "compiler/import/tflite/Quantized.h"
#include "compiler/import/tflite/Rules.h"

#include <flatbuffers/flexbuffers.h>

namespace tensmith::tflite {
namespace {

using enum ElementType;

/// A vector, cropped or padded with `filler`.
Tensor resized(Tensor x, const Dim &count, double filler) {
  return pad(x, {0}, {count - x.dim(0)}, full(x.builder(), x.type(), {}, filler));
}

/// How many of the numbers of boxes are not -1.
Tensor countChosen(Tensor chosen, ElementType type) {
  return reduce(elementwise(chosen, [&](Scalar box) { return convert(box >= 0, type); }), {0},
                Reduction::Sum);
}

/// The chosen rows of `x`, and zeros for -1.
Tensor rowsOf(Tensor x, Tensor chosen) {
  Builder &builder = x.builder();
  return builder.map(replaceAt(x.shape(), 0, chosen.dim(0)), [&](Indices i) {
    Index row = builder.indexFrom(chosen.at({i[0]}));
    return x.atIf(replaceAt(i, 0, row), {row, x.dim(0) - 1 - row});
  });
}

Values lowerNonMaxSuppression(const Node &node) {
  enum : size_t { Boxes, Scores, MaxCount, OverlapThreshold, ScoreThreshold, Sigma };
  if (node.has(Sigma) && node.knownReal(Sigma) != 0)
    node.fail("soft suppression is not supported, so sigma must be a constant 0");
  Tensor boxes = node.tensor(Boxes), scores = node.tensor(Scores);
  requireRank(scores, 1, "the scores");
  requireShape(boxes, {scores.dim(0), 4}, "the boxes");
  Dim count = node.size(node.integer(MaxCount));
  Tensor chosen = nonMaxSuppression(unsqueeze(boxes, {0}), unsqueeze(scores, {0, 1}),
                                    {.maxCount = count,
                                     .overlapThreshold = node.scalar(OverlapThreshold),
                                     .scoreThreshold = node.scalar(ScoreThreshold),
                                     .isOverlapInclusive = true});
  chosen = resized(convert(reshape(chosen, {chosen.dim(2)}), I32), count, -1);
  Values results = {elementwise(chosen, relu), countChosen(chosen, I32)};
  if (node.has(Sigma))
    results.insert(results.begin() + 1, rowsOf(scores, chosen));
  return results;
}

// The last op of an SSD.

class CustomOptions {
public:
  explicit CustomOptions(const Node &node)
      : node(node), bytes(node.op.customOptions.begin(), node.op.customOptions.end()) {
    std::vector<uint8_t> seen;
    if (!flexbuffers::VerifyBuffer(bytes.data(), bytes.size(), &seen))
      throw Malformed("the op's options are damaged");
  }

  float real(const char *key) const { return find(key, true).AsFloat(); }
  // FlexBuffers' own conversions to integers are undefined for a float that is out of range.
  bool flag(const char *key) const { return find(key, false).AsDouble() != 0; }
  int64_t count(const char *key, int32_t fallback = 0) const {
    flexbuffers::Reference found = find(key, fallback == 0);
    double given = found.IsNull() ? fallback : found.AsDouble();
    if (!(given >= 1))
      node.fail("{} must be positive, got {}", key, given);
    if (given > INT32_MAX)
      node.fail("{} must be at most {}, got {}", key, INT32_MAX, given);
    return static_cast<int64_t>(given);
  }

private:
  flexbuffers::Reference find(const char *key, bool isRequired) const {
    flexbuffers::Reference found = flexbuffers::GetRoot(bytes).AsMap()[key];
    if (isRequired && found.IsNull())
      node.fail("the option {} is missing", key);
    return found;
  }

  const Node &node;
  /// A copy, which is aligned.
  std::vector<uint8_t> bytes;
};

/// From (y, x, height, width) relative to the anchors, to (y, x, y, x).
Tensor decodeBoxes(Tensor encoded, Tensor anchors, const CustomOptions &options) {
  Builder &builder = encoded.builder();
  requireShape(anchors, {encoded.dim(0), 4}, "the anchors");
  builder.require(encoded.dim(1) - 4, "a box needs 4 numbers, got {}", {encoded.dim(1)});
  return builder.map(anchors.shape(), [&](Indices i) {
    Index axis = mod(i[1], 2);
    auto offset = [&](const Index &column, const char *down, const char *across) {
      return encoded.at({i[0], column}) / select(builder.holds({-axis}),
                                                 constantScalar(builder, F32, options.real(down)),
                                                 options.real(across));
    };
    Scalar size = anchors.at({i[0], axis + 2});
    Scalar center = offset(axis, "y_scale", "x_scale") * size + anchors.at({i[0], axis});
    Scalar half = 0.5 * exp(offset(axis + 2, "h_scale", "w_scale")) * size;
    return select(builder.holds({i[1] - 2}), center + half, center - half);
  });
}

/// Vectors with an element for each detection. A box of -1 stands for none.
struct Detections {
  Tensor boxes, classes, scores, count;
};

/// Suppresses once, by each box's best score, and gives its `each` best classes.
Detections detectByBox(Tensor boxes, Tensor scores, const Suppression &suppression, int64_t each) {
  Builder &builder = boxes.builder();
  Tensor best = reduce(scores, {1}, Reduction::Max);
  Tensor chosen = nonMaxSuppression(unsqueeze(boxes, {0}), unsqueeze(best, {0, 1}), suppression);
  chosen = reshape(chosen, {chosen.dim(2)});
  Dim kept = min(scores.dim(1), each);
  Tensors top = topK(rowsOf(scores, chosen), 1, kept, Order::Descending);
  Tensor repeated = builder.map(top[0].shape(), [&](Indices i) { return chosen.at({i[0]}); });
  // Each box has `each` places, however few the classes.
  auto spread = [&](Tensor x, double filler) {
    x = pad(x, {0, 0}, {0, each - kept}, full(builder, x.type(), {}, filler));
    return reshape(x, {product(x.shape())});
  };
  return {spread(repeated, -1), spread(top[1], 0), spread(top[0], 0), countChosen(chosen, F32)};
}

/// Suppresses within each class, and keeps the `count` best of all that remain.
Detections detectByClass(Tensor boxes, Tensor scores, const Suppression &suppression,
                         const Dim &count) {
  Builder &builder = boxes.builder();
  Tensor chosen =
      selectAt(nonMaxSuppression(unsqueeze(boxes, {0}), unsqueeze(transpose(scores, {1, 0}), {0}),
                                 suppression),
               0, 0);
  Tensor candidates = builder.map(chosen.shape(), [&](Indices i) {
    Index box = builder.indexFrom(chosen.at(i));
    return select(builder.holds({box}), scores.atIf({box, i[0]}, {box}), -HUGE_VAL);
  });
  Shape all = {product(chosen.shape())};
  Tensors top = topK(reshape(candidates, all), 0, min(all[0], count), Order::Descending);
  Tensor kept = gather(reshape(chosen, all), top[1], 0);
  Tensor classes =
      elementwise(top[1], [&](Scalar n) { return n / builder.valueOf(chosen.dim(1)); });
  return {kept, classes, top[0], countChosen(kept, F32)};
}

Values lowerDetectionPostProcess(const Node &node) {
  Builder &builder = node.builder;
  CustomOptions options(node);
  auto ofOneImage = [&](size_t input, std::string_view role) {
    Tensor x = convert(real(node, input), F32);
    requireRank(x, 3, role);
    requireShape(x, replaceAt(x.shape(), 0, 1), role);
    return selectAt(x, 0, 0);
  };
  Tensor boxes = decodeBoxes(ofOneImage(0, "the boxes"), convert(real(node, 2), F32), options);
  Tensor scores = ofOneImage(1, "the scores");
  Dim classCount = options.count("num_classes"), background = scores.dim(1) - classCount;
  builder.require(min(background, 1 - background), "there are {} scores for {} classes",
                  {scores.dim(1), classCount});
  scores = slice(scores, 1, {background, classCount});

  constexpr int32_t kDetectionsPerClass = 100;
  bool isByClass = options.flag("use_regular_nms");
  int64_t most = options.count("max_detections"), each = options.count("max_classes_per_detection");
  Suppression suppression{
      .maxCount = isByClass ? options.count("detections_per_class", kDetectionsPerClass) : most,
      .overlapThreshold = full(builder, F32, {}, options.real("nms_iou_threshold")),
      .scoreThreshold = full(builder, F32, {}, options.real("nms_score_threshold")),
      .isScoreInclusive = true};
  Detections found = isByClass ? detectByClass(boxes, scores, suppression, most)
                               : detectByBox(boxes, scores, suppression, each);
  Tensor chosen = resized(found.boxes, most * each, -1);
  auto whereChosen = [&](Tensor x) {
    return unsqueeze(
        elementwise(chosen, resized(convert(x, F32), most * each, 0),
                    [](Scalar box, Scalar value) { return select(box < 0, 0, value); }),
        {0});
  };
  return {unsqueeze(rowsOf(boxes, chosen), {0}), whereChosen(found.classes),
          whereChosen(found.scores), unsqueeze(found.count, {0})};
}

constexpr Rule kRules[] = {
    {"NON_MAX_SUPPRESSION_V4", lowerNonMaxSuppression},
    {"NON_MAX_SUPPRESSION_V5", lowerNonMaxSuppression},
    {"TFLite_Detection_PostProcess", lowerDetectionPostProcess},
};

} // namespace

Rules detectionRules() { return kRules; }

} // namespace tensmith::tflite
