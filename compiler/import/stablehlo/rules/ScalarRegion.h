// Evaluates a region on single elements: the body of a reduction, a sort, a scatter or a map.
#pragma once

#include "compiler/import/program/Node.h"

namespace tensmith::program {

/// Takes and gives the stored parts of each value in turn, as the Builder's callbacks do.
class ScalarRegion {
public:
  /// Fails unless the region takes values of the types of `arguments`.
  ScalarRegion(const Node &node, const Region &region, const Values &arguments);

  Scalars operator()(const Scalars &arguments) const;
  /// For a region that combines two lists of values into a third.
  Scalars operator()(Scalars a, const Scalars &b) const;
  /// For a region that gives one boolean.
  Scalar test(const Scalars &arguments) const;

private:
  const Node &node;
  const Region &region;
};

/// The stored parts of each value's element at `indices`.
Scalars partsAt(const Values &values, Indices indices);
/// `values` as the types of the first arguments of `region`, which may be wider.
Values promoteFor(const Region &region, Values values);
Values joinValues(Values front, const Values &back);

} // namespace tensmith::program
