// Ops on the boxes that a detector proposes.
#include "compiler/builder/Detection.h"
#include "compiler/builder/Indexing.h"
#include "compiler/import/onnx/Rules.h"

namespace tensmith::onnx {
namespace {

using enum ElementType;

/// From (x, y, width, height) about the center.
Tensor cornersOf(Tensor boxes) {
  return boxes.builder().map(boxes.shape(), [&](Indices i) {
    auto field = [&](int first) { return boxes.at(replaceAt(i, 2, first + mod(i[2], 2))); };
    return field(0) + select(boxes.builder().holds({1 - i[2]}), -field(2), field(2)) / 2;
  });
}

Values lowerNonMaxSuppression(Node &node) {
  Builder &builder = node.builder;
  Tensor boxes = node.tensor(0);
  requireRank(boxes, 3, "the boxes");
  requireShape(boxes, replaceAt(boxes.shape(), 2, 4), "the boxes");
  Suppression suppression{.maxCount = node.hasElements(2) ? max(node.integer(2).value, 0) : 0,
                          .overlapThreshold =
                              node.hasElements(3) ? node.scalar(3) : full(builder, F32, {}, 0),
                          .scoreThreshold = node.hasElements(4) ? node.scalar(4) : Tensor()};
  Tensor chosen = nonMaxSuppression(node.flag("center_point_box") ? cornersOf(boxes) : boxes,
                                    node.tensor(1), suppression);
  Tensor places = truePositions(elementwise(chosen, [](Scalar box) { return box >= 0; }));
  return {builder.map({places.dim(0), 3}, [&](Indices i) {
    Exprs place = delinearize(builder.indexFrom(places.at({i[0]})), chosen.shape());
    return select(builder.holds({-i[1]}), builder.valueOf(place[0]),
                  select(builder.holds({1 - i[1]}), builder.valueOf(place[1]), chosen.at(place)));
  })};
}

Values lowerRoiAlign(Node &node) {
  RegionPooling pooling{node.tensor(1), node.tensor(2), node.positive("output_height", 1),
                        node.positive("output_width", 1), node.real("spatial_scale", 1)};
  RegionSampling sampling{
      node.integer("sampling_ratio", 0) > 0 ? node.positive("sampling_ratio") : 0,
      node.opset >= 16 && node.choice<bool>("coordinate_transformation_mode",
                                            {{"half_pixel", true}, {"output_half_pixel", false}}),
      node.choice<bool>("mode", {{"avg", false}, {"max", true}})};
  return {roiAlign(node.tensor(0), pooling, sampling)};
}

Values lowerMaxRoiPool(Node &node) {
  Tensor regions = node.tensor(1);
  requireRank(regions, 2, "the regions");
  requireShape(regions, {regions.dim(0), 5}, "the regions");
  std::vector<int64_t> cells = node.integers("pooled_shape");
  if (cells.size() != 2)
    node.fail("attribute \"pooled_shape\" must have 2 values, got {}", cells.size());
  return {maxRoiPool(node.tensor(0), {slice(regions, 1, {1, 4}), selectAt(regions, 1, 0), cells[0],
                                      cells[1], node.real("spatial_scale", 1)})};
}

constexpr Rule kRules[] = {
    {"MaxRoiPool", lowerMaxRoiPool},
    {"NonMaxSuppression", lowerNonMaxSuppression},
    {"RoiAlign", lowerRoiAlign},
};

} // namespace

Rules detectionRules() { return kRules; }

} // namespace tensmith::onnx
