// Fourier transforms, factorizations and solvers.
#include "compiler/builder/Reductions.h"
#include "compiler/import/program/Fourier.h"
#include "compiler/import/program/Rules.h"

namespace tensmith::program {
namespace {

void requireFloatParts(const Value &x) {
  if (x.element.quantized || !isFloat(x.element.storage()))
    fail("expected a floating-point or complex type, got {}", x.element.str());
}

/// The whole spectrum of `n` real numbers along the last axis, from its first half.
Value mirrored(const Value &half, const Dim &n) {
  size_t last = half.rank() - 1;
  return generate(half.builder(), half.element, replaceAt(half.shape(), last, n), [&](Indices i) {
    Number z = half.at(replaceAt(i, last, min(i[last], n - i[last])));
    return select(half.builder().holds({n - 2 * i[last]}), z, conjugate(z));
  });
}

Values fft(Node &node) {
  std::string type = node.attributes.text("fft_type");
  if (type != "FFT" && type != "IFFT" && type != "RFFT" && type != "IRFFT")
    fail("{:?} is not a kind of Fourier transform", type);
  bool isInverse = type.starts_with('I'), isReal = type.ends_with("RFFT");
  Value x = node.tensor(0);
  requireFloatParts(x);
  std::vector<int64_t> given = node.attributes.integers("fft_length");
  Shape lengths(given.begin(), given.end());
  if (given.empty() || given.size() > x.rank() || std::ranges::min(given) < 0)
    fail("cannot transform lengths [{}] of a tensor of rank {}", fmt::join(given, ", "), x.rank());
  size_t first = x.rank() - lengths.size(), last = x.rank() - 1;
  Shape whole = join(takeFront(x.shape(), first), lengths);
  Shape half = replaceAt(whole, last, given.back() == 0 ? 0 : given.back() / 2 + 1);
  x = withShape(x, isReal && isInverse ? half : whole, "the operand");
  x = convert(x, {&formatOf(widened(x.element.storage())), true});
  for (size_t axis = first; axis <= last; ++axis) {
    if (axis == last && isReal && isInverse)
      x = mirrored(x, lengths.back());
    x = transformAlong(x, axis, isInverse ? 1 : -1);
  }
  double scale = isInverse ? 1.0 / product(lengths).constantTerm() : 1;
  const Element &element = node.resultElement();
  return {generate(node.builder, element, isReal && !isInverse ? half : whole, [&](Indices i) {
    Number z = x.at(i);
    return store(element, {z.re * scale, z.im * scale});
  })};
}

/// The same matrices, with rows and columns swapped or reversed, or conjugated.
struct Turn {
  bool transposed = false, conjugated = false, rowsReversed = false, columnsReversed = false;
};

Value turned(const Value &x, Turn turn) {
  size_t row = x.rank() - 2, column = row + 1;
  Shape shape = x.shape();
  if (turn.transposed)
    std::swap(shape[row], shape[column]);
  return generate(x.builder(), x.element, shape, [&](Exprs i) {
    if (turn.rowsReversed)
      i[row] = shape[row] - 1 - i[row];
    if (turn.columnsReversed)
      i[column] = shape[column] - 1 - i[column];
    if (turn.transposed)
      std::swap(i[row], i[column]);
    return turn.conjugated ? conjugate(x.at(i)) : x.at(i);
  });
}

Value squareMatrices(const Value &a) {
  requireFloatParts(a);
  requireMinRank(a.parts[0], 2, "the matrix");
  requireShape(a.parts[0], replaceAt(a.shape(), a.rank() - 1, a.dim(a.rank() - 2)), "the matrix");
  return convert(a, {&formatOf(widened(a.element.storage())), a.element.isComplex});
}

/// An element of the matrix that `i` starts with the batch indices of.
Number entry(const Value &matrices, Indices i, const Index &row, const Index &column) {
  return matrices.at(join(takeFront(i, matrices.rank() - 2), {row, column}));
}

/// Makes a tensor like `like` one step along `axis` at a time, each from the steps before it.
Value fillInOrder(const Value &like, size_t axis,
                  const std::function<Value(const Index &step, const Value &filled)> &next) {
  Builder &builder = like.builder();
  auto turn = [&](const Dim &step, const Tensors &parts) {
    Value line = next(step, Value::of(like.element, parts));
    return builder.scatter(parts, line.shape(), [&](Indices i) {
      return Builder::Update{insertAt(i, axis, step), line.at(i).parts()};
    });
  };
  return Value::of(
      like.element,
      builder.forLoop(like.dim(axis), zeros(builder, like.element, like.shape()).parts, turn));
}

// Every case is turned into a lower triangle on the left, which forward substitution solves.
Values triangularSolve(Node &node) {
  Builder &builder = node.builder;
  requireSameElement(node.tensor(0), node.tensor(1));
  Value a = squareMatrices(node.tensor(0)), b = convert(node.tensor(1), a.element);
  requireRank(b.parts[0], a.rank(), "the right-hand side");
  std::string operation = node.attributes.text("transpose_a", "NO_TRANSPOSE");
  bool onRight = !node.attributes.flag("left_side");
  bool transposed = (operation != "NO_TRANSPOSE") != onRight;
  bool isUpper = node.attributes.flag("lower") == transposed;
  a = turned(a, {transposed, operation == "ADJOINT", isUpper, isUpper});
  b = turned(b, {.transposed = onRight, .rowsReversed = isUpper});
  size_t rowAxis = a.rank() - 2;
  requireShape(b.parts[0], replaceAt(a.shape(), rowAxis + 1, b.dim(rowAxis + 1)),
               "the right-hand side");
  Shape line = dropAxes(b.shape(), {rowAxis});
  Value x = fillInOrder(b, rowAxis, [&](const Index &row, const Value &solved) {
    Value known = sum(builder, a.element, line, {row}, [&](Indices i, Indices k) {
      return entry(a, i, row, k[0]) * entry(solved, i, k[0], i.back());
    });
    return generate(builder, a.element, line, [&](Indices i) {
      Number rest = entry(b, i, row, i.back()) - known.at(i);
      return node.attributes.flag("unit_diagonal") ? rest : rest / entry(a, i, row, row);
    });
  });
  return {convert(turned(turned(x, {.rowsReversed = isUpper}), {onRight}), node.tensor(1).element)};
}

/// The other triangle of the result is zero.
Values cholesky(Node &node) {
  Builder &builder = node.builder;
  bool isUpper = !node.attributes.flag("lower");
  Value a = turned(squareMatrices(node.tensor(0)), {isUpper, isUpper});
  size_t columnAxis = a.rank() - 1;
  Shape line = takeFront(a.shape(), columnAxis);
  Value factor = fillInOrder(a, columnAxis, [&](const Index &column, const Value &l) {
    Value known = sum(builder, a.element, line, {column}, [&](Indices i, Indices k) {
      return entry(l, i, i.back(), k[0]) * conjugate(entry(l, i, column, k[0]));
    });
    auto rest = [&](Indices i) { return entry(a, i, i.back(), column) - known.at(i); };
    return generate(builder, a.element, line, [&](Indices i) {
      Scalar pivot = sqrt(rest(replaceAt(i, i.size() - 1, column)).re);
      Scalars parts = rest(i).parts();
      for (Scalar &part : parts)
        part = select(builder.holds({i.back() - column}), part / pivot, 0);
      return Number::of(parts);
    });
  });
  return {convert(turned(factor, {isUpper, isUpper}), node.tensor(0).element)};
}

// JAX on the CPU calls LAPACK, whose options are letters.

bool hasOption(const Node &node, std::string_view name, char letter) {
  return node.attributes.dictionary("mhlo.backend_config").integer(name) == letter;
}

Values lowerWith(const Node &node, const Attributes &attributes, Values (*rule)(Node &)) {
  Node inner{node.importer, node.builder, node.op, attributes, node.frame, node.operands};
  return rule(inner);
}

Values trsm(Node &node) {
  if (node.operands.size() != 2)
    fail("expected 2 operands, got {}", node.operands.size());
  Attributes attributes;
  attributes.set("left_side", {int64_t{hasOption(node, "side", 'L')}});
  attributes.set("lower", {int64_t{hasOption(node, "uplo", 'L')}});
  attributes.set("unit_diagonal", {int64_t{hasOption(node, "diag", 'U')}});
  attributes.set("transpose_a", {hasOption(node, "trans_x", 'N')   ? "NO_TRANSPOSE"
                                 : hasOption(node, "trans_x", 'T') ? "TRANSPOSE"
                                                                   : "ADJOINT"});
  return lowerWith(node, attributes, triangularSolve);
}

/// The second result is not 0 if the matrix is not positive definite.
Values potrf(Node &node) {
  Attributes attributes;
  attributes.set("lower", {int64_t{hasOption(node, "uplo", 'L')}});
  Value factor = lowerWith(node, attributes, cholesky)[0];
  size_t batchRank = factor.rank() - 2;
  Tensor failures = reduce(
      node.builder, takeFront(factor.shape(), batchRank), {factor.dim(batchRank)}, ElementType::I32,
      Reduction::Sum, [&](Indices i, Indices k) { return ~(entry(factor, i, k[0], k[0]).re > 0); });
  return {factor, Value::of(failures)};
}

/// One step of Gaussian elimination, with row `pivots` swapped into row `step` first.
Value eliminate(const Value &a, const Index &step, Tensor pivots) {
  Builder &builder = a.builder();
  size_t batchRank = a.rank() - 2;
  return generate(builder, a.element, a.shape(), [&](Indices i) {
    const Index &row = i[batchRank], &column = i.back();
    Scalar pivot = pivots.at(takeFront(i, batchRank)), own = builder.valueOf(row);
    Scalar first = builder.valueOf(step);
    Index top = builder.indexFrom(pivot);
    Index source = builder.indexFrom(select(own == first, pivot, select(own == pivot, first, own)));
    Number divisor = entry(a, i, top, step), lead = entry(a, i, source, step);
    Scalar isSingular =
        divisor.isComplex() ? (divisor.re == 0) & (divisor.im == 0) : divisor.re == 0;
    Number factor = select(isSingular, lead, lead / divisor), old = entry(a, i, source, column);
    Number next =
        select(builder.holds({step - column}), factor, old - factor * entry(a, i, top, column));
    return select(builder.holds({row - step - 1, column - step}), next, old);
  });
}

/// Gives both factors in one matrix, the row that each step took, counted from 1, and a status.
Values getrf(Node &node) {
  Builder &builder = node.builder;
  const Value &a = node.tensor(0);
  requireFloatParts(a);
  requireMinRank(a.parts[0], 2, "the matrix");
  Shape batch = takeFront(a.shape(), a.rank() - 2);
  Dim rows = a.dim(batch.size()), steps = min(rows, a.dim(batch.size() + 1));
  Element integer = Element::of(ElementType::I32);
  Values state = {a, zeros(builder, integer, join(batch, {steps}))};
  auto turn = [&](const Dim &step, const Tensors &tensors) {
    Values now = unflatten(state, tensors);
    Tensor pivots = reduceToFirst(
        builder, batch, {rows}, a.element.storage(), Order::Descending, [&](Indices i, Indices k) {
          Number z = entry(now[0], i, k[0], step);
          Scalar size = z.isComplex() ? abs(z.re) + abs(z.im) : abs(z.re);
          return Scalars{select(builder.holds({k[0] - step}), size, -1), builder.valueOf(k[0])};
        })[1];
    Tensors taken = builder.scatter(now[1].parts, batch, [&](Indices i) {
      return Builder::Update{join(i, {step}), {convert(pivots.at(i) + 1, ElementType::I32)}};
    });
    return flatten({eliminate(now[0], step, pivots), Value::of(taken[0])});
  };
  Values results = unflatten(state, builder.forLoop(steps, flatten(state), turn));
  results.push_back(zeros(builder, integer, batch));
  return results;
}

constexpr Rule kRules[] = {
    {"stablehlo.fft", fft},           {"stablehlo.triangular_solve", triangularSolve},
    {"stablehlo.cholesky", cholesky}, {"@lapack_sgetrf_ffi", getrf},
    {"@lapack_dgetrf_ffi", getrf},    {"@lapack_cgetrf_ffi", getrf},
    {"@lapack_zgetrf_ffi", getrf},    {"@lapack_spotrf_ffi", potrf},
    {"@lapack_dpotrf_ffi", potrf},    {"@lapack_cpotrf_ffi", potrf},
    {"@lapack_zpotrf_ffi", potrf},    {"@lapack_strsm_ffi", trsm},
    {"@lapack_dtrsm_ffi", trsm},      {"@lapack_ctrsm_ffi", trsm},
    {"@lapack_ztrsm_ffi", trsm},
};

} // namespace

Rules linearAlgebraRules() { return kRules; }

} // namespace tensmith::program
