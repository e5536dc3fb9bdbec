#include "compiler/builder/MatMul.h"

#include "compiler/builder/Reductions.h"
#include "compiler/builder/Views.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

namespace tensmith {
namespace {

/// A letter for each axis. The axes under an ellipsis get negative labels, counted from its end.
using Labels = std::vector<int>;

struct Labelled {
  Tensor tensor;
  Labels labels;
};

bool contains(const Labels &labels, int label) { return std::ranges::count(labels, label) > 0; }

class Einsum {
public:
  Einsum(std::string_view text, const Tensors &tensors)
      : builder(tensors.front().builder()), equation(text) {
    std::erase(equation, ' ');
    size_t arrow = equation.find("->");
    std::string_view terms = std::string_view(equation).substr(0, arrow);
    if (std::ranges::count(terms, ',') + 1 != std::ssize(tensors))
      fail("it needs a term for each operand");
    for (Tensor tensor : tensors) {
      requireType(tensor, tensors.front().type(), "each operand");
      std::string_view term = terms.substr(0, terms.find(','));
      terms.remove_prefix(std::min(terms.size(), term.size() + 1));
      addOperand(tensor, term);
    }
    if (arrow != std::string::npos) {
      output = parseTerm(equation.substr(arrow + 2), ellipsisRank);
    } else {
      for (auto [label, count] : uses)
        if (label < 0 || count == 1)
          output.push_back(label);
    }
    for (int label : output)
      if (!uses.contains(label) || std::ranges::count(output, label) > 1)
        fail("each label of the result must appear once there, and in an operand");
  }

  Tensor build() {
    ElementType type = operands[0].tensor.type();
    Labelled result = operands[0];
    consume(result);
    if (operands.size() == 1)
      return convert(sum({result}, output), type);
    for (size_t n = 1; n < operands.size(); ++n) {
      consume(operands[n]);
      Labels kept = n + 1 == operands.size() ? output : stillNeeded({result, operands[n]});
      result = {sum({result, operands[n]}, kept), kept};
    }
    return convert(result.tensor, type);
  }

private:
  [[noreturn]] void fail(std::string_view cause) const {
    builder.fail(fmt::format("equation {:?} is wrong: {}", equation, cause));
  }

  Labels parseTerm(std::string_view term, int ellipsisAxes) const {
    Labels labels;
    size_t ellipsis = term.find("...");
    for (size_t n = 0; n < term.size(); ++n) {
      if (n == ellipsis) {
        for (int label = -ellipsisAxes; label < 0; ++label)
          labels.push_back(label);
        n += 2;
      } else if (std::isalpha(static_cast<unsigned char>(term[n]))) {
        labels.push_back(term[n]);
      } else {
        fail("a term may have only letters and one ellipsis");
      }
    }
    return labels;
  }

  void addOperand(Tensor tensor, std::string_view term) {
    int spare = static_cast<int>(tensor.rank()) - static_cast<int>(parseTerm(term, 0).size());
    Labels labels = parseTerm(term, spare);
    requireRank(tensor, labels.size(), "the operand of a term");
    ellipsisRank = std::max(ellipsisRank, spare);
    for (size_t axis = 0; axis < labels.size(); ++axis) {
      Dim &size = sizes.try_emplace(labels[axis], 1).first->second;
      size = broadcastShapes(builder, {size}, {tensor.dim(axis)})[0];
      ++uses[labels[axis]];
    }
    operands.push_back({tensor, labels});
  }

  void consume(const Labelled &operand) {
    for (int label : operand.labels)
      --uses[label];
  }

  static Labels labelsOf(const std::vector<Labelled> &factors) {
    Labels labels;
    for (const Labelled &factor : factors)
      for (int label : factor.labels)
        if (!contains(labels, label))
          labels.push_back(label);
    return labels;
  }

  Labels stillNeeded(const std::vector<Labelled> &factors) {
    Labels labels = labelsOf(factors);
    std::erase_if(labels, [&](int label) { return uses[label] == 0 && !contains(output, label); });
    return labels;
  }

  Shape shapeOf(const Labels &labels) {
    Shape shape;
    for (int label : labels)
      shape.push_back(sizes[label]);
    return shape;
  }

  /// The product of one or two factors, summed over every label that is not `kept`.
  Tensor sum(const std::vector<Labelled> &factors, const Labels &kept) {
    Labels summed = labelsOf(factors);
    std::erase_if(summed, [&](int label) { return contains(kept, label); });
    auto reader = [&](const Labelled &factor) {
      return [&](Indices i, Indices k) {
        Exprs indices;
        for (int label : factor.labels)
          indices.push_back(contains(kept, label)
                                ? i[std::ranges::find(kept, label) - kept.begin()]
                                : k[std::ranges::find(summed, label) - summed.begin()]);
        return broadcastAt(factor.tensor, shapeOf(factor.labels), indices);
      };
    };
    auto first = reader(factors.front()), last = reader(factors.back());
    ElementType type = widened(factors[0].tensor.type());
    if (summed.empty())
      return builder.map(shapeOf(kept), [&](Indices i) {
        return factors.size() == 1 ? first(i, {}) : widen(first(i, {})) * widen(last(i, {}));
      });
    if (factors.size() == 1)
      return reduce(builder, shapeOf(kept), shapeOf(summed), type, Reduction::Sum, first);
    return builder.contract(shapeOf(kept), shapeOf(summed), type, first, last);
  }

  Builder &builder;
  std::string equation;
  std::vector<Labelled> operands;
  Labels output;
  int ellipsisRank = 0;
  std::map<int, Dim> sizes;
  /// How often each label appears in the operands that are not yet contracted.
  std::map<int, int> uses;
};

} // namespace

Tensor widenedMatmul(Tensor a, Tensor b) {
  Builder &builder = a.builder();
  requireMinRank(a, 1, "the first operand");
  requireMinRank(b, 1, "the second operand");
  requireType(b, a.type(), "the second operand");
  bool hasRows = a.rank() > 1, hasColumns = b.rank() > 1;
  Shape aBatch = takeFront(a.shape(), a.rank() - 1 - hasRows);
  Shape bBatch = takeFront(b.shape(), b.rank() - 1 - hasColumns);
  Dim aDepth = a.shape().back(), bDepth = b.dim(bBatch.size());
  if (aDepth != bDepth && (aDepth - bDepth).isConstant())
    builder.fail(fmt::format("inner dimensions must match, got {} and {}",
                             builder.describe(a.shape()), builder.describe(b.shape())));
  builder.requireEqual(aDepth, bDepth, "inner dimensions must match, got {} and {}",
                       {aDepth, bDepth});

  Shape batch = broadcastShapes(builder, aBatch, bBatch), shape = batch;
  if (hasRows)
    shape.push_back(a.dim(aBatch.size()));
  if (hasColumns)
    shape.push_back(b.shape().back());
  auto inBatch = [&](const Shape &own, Indices i) {
    return broadcastIndices(own, batch, takeFront(i, batch.size()));
  };
  return builder.contract(
      shape, {bDepth.isConstant() ? bDepth : aDepth}, widened(a.type()),
      [&](Indices i, Indices k) {
        return a.at(join(inBatch(aBatch, i), hasRows ? Exprs{i[batch.size()]} : Exprs{}, k));
      },
      [&](Indices i, Indices k) {
        return b.at(join(inBatch(bBatch, i), k, hasColumns ? Exprs{i.back()} : Exprs{}));
      });
}

Tensor transposedIf(bool transposed, Tensor x) {
  if (!transposed || x.rank() < 2)
    return x;
  Axes permutation = axisRange(0, x.rank());
  std::swap(permutation[x.rank() - 2], permutation[x.rank() - 1]);
  return transpose(x, permutation);
}

Tensor matmul(Tensor a, Tensor b) { return convert(widenedMatmul(a, b), a.type()); }

Tensor einsum(std::string_view equation, const Tensors &operands) {
  return Einsum(equation, operands).build();
}

} // namespace tensmith
