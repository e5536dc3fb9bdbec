// What importers say about weights that are, or could be, kept outside the module.
#pragma once

#include "compiler/builder/Builder.h"

namespace tensmith {

/// A constant whose elements are given when the module loads.
Tensor parameter(Builder &builder, std::string_view scope, std::string_view name, ElementType type,
                 const std::vector<int64_t> &shape);

/// Marks a result of `Builder::constant` as one of the model's weights, which can be exported.
/// Without a name it gets a number, which is the same for each import of one `source`.
void markWeight(Tensor constant, std::string_view name, const void *source);
/// The same for a weight whose value the importer has used, so that no other can take its place.
void markFixedWeight(Tensor constant, std::string_view name);

} // namespace tensmith
