// The graph dialect: tensors defined by index.
//
// A compute op has a `shape`, and further loops that it runs `over`. In all of its regions, indices
// i0, i1, ... range over `shape` and then `over`. Regions hold scalar ops, and reach tensors only
// through `graph.read`. Tensors are row-major, so a layout is a permutation of an op's indices.
//
// Once outlined into a kernel, an op has no results: its last region ends in `graph.write`s, and
// every tensor is a flat buffer.

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/BuiltinAttributeInterfaces.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Graph_Dialect : Dialect {
  let name = "graph";
  let cppNamespace = "::tensmith::graph";
  let useDefaultAttributePrinterParser = 1;
  let useDefaultTypePrinterParser = 1;
  let dependentDialects = ["mlir::arith::ArithDialect", "mlir::math::MathDialect",
                           "mlir::func::FuncDialect", "mlir::scf::SCFDialect"];
  let extraClassDeclaration = "unsigned resourceCount = 0;";
}

def Graph_Exprs : AttrDef<Graph_Dialect, "Exprs"> {
  let mnemonic = "exprs";
  let summary = "a list of dimensions, indices or guards";
  let parameters = (ins AttrOrTypeParameter<"::tensmith::Exprs", "", "const ::tensmith::Exprs &">:$value);
  let hasCustomAssemblyFormat = 1;
  let returnType = "const ::tensmith::Exprs &";
  let convertFromStorage = "$_self.getValue()";
  let constBuilderCall = "::tensmith::graph::ExprsAttr::get($_builder.getContext(), $0)";
}
defvar Graph_OptionalExprs = DefaultValuedAttr<Graph_Exprs, "::tensmith::Exprs()">;

def Graph_Tensor : TypeDef<Graph_Dialect, "Tensor"> {
  let mnemonic = "tensor";
  let summary = "a row-major tensor with symbolic dimensions";
  let parameters = (ins "ExprsAttr":$shapeAttr, "::mlir::Type":$elementType);
  let assemblyFormat = "`<` $shapeAttr `,` $elementType `>`";
  let extraClassDeclaration = [{
    static TensorType get(const Exprs &shape, ::mlir::Type elementType);
    const Exprs &getShape() const { return getShapeAttr().getValue(); }
    int64_t getElementBytes() const;
    Expr getNumElements() const { return product(getShape()); }
    Expr getBytes() const { return getNumElements() * getElementBytes(); }
  }];
}

class Graph_Op<string mnemonic, list<Trait> traits = []> : Op<Graph_Dialect, mnemonic, traits>;

//===- Inside regions ---------------------------------------------------------------------------===//

// An op whose expressions can name its `dynamic` operands as v0, v1, ...
def Graph_Indexed : OpInterface<"IndexedOp"> {
  let cppNamespace = "::tensmith::graph";
  let methods = [
    InterfaceMethod<"", "const ::tensmith::Exprs &", "getIndices">,
    InterfaceMethod<"", "const ::tensmith::Exprs &", "getGuards">,
    InterfaceMethod<"", "::mlir::OperandRange", "getDynamic">,
    InterfaceMethod<"", "::mlir::MutableOperandRange", "getDynamicMutable">,
    InterfaceMethod<"", "void", "setIndices", (ins "const ::tensmith::Exprs &":$indices)>,
    InterfaceMethod<"", "void", "setGuards", (ins "const ::tensmith::Exprs &":$guards)>,
  ];
}

class Graph_IndexedOp<string mnemonic, list<Trait> traits = []>
    : Graph_Op<mnemonic, traits # [Graph_Indexed]> {
  dag indexing = (ins Graph_OptionalExprs:$indices, Graph_OptionalExprs:$guards, Variadic<I64>:$dynamic);
  // An optional list needs a keyword before it, or MLIR reads it as an array attribute.
  string guardsFormat = "(`if` $guards^)? (`with` $dynamic^)? attr-dict";
  string accessFormat = "$tensor (`at` $indices^)? " # guardsFormat # " `:` type($tensor)";
  let hasVerifier = 1;
}

def Graph_ReadOp : Graph_IndexedOp<"read", [Pure,
    TypesMatchWith<"the result is an element", "tensor", "result",
                   "::llvm::cast<TensorType>($_self).getElementType()">]> {
  let summary = "one element; or zero, without touching memory, if a guard is negative";
  let arguments = !con((ins Graph_Tensor:$tensor), indexing);
  let results = (outs AnyType:$result);
  let assemblyFormat = accessFormat;
}

def Graph_WriteOp : Graph_IndexedOp<"write", [MemoryEffects<[MemWrite]>,
    TypesMatchWith<"the value is an element", "tensor", "value",
                   "::llvm::cast<TensorType>($_self).getElementType()">]> {
  let summary = "stores one element, unless a guard is negative; only in a scatter or a kernel";
  let arguments = !con((ins AnyType:$value, Graph_Tensor:$tensor), indexing);
  let assemblyFormat = "$value `to` " # accessFormat;
}

def Graph_IndexOp : Graph_IndexedOp<"index", [Pure]> {
  let summary = "the value of its one expression";
  let arguments = indexing;
  let results = (outs I64:$result);
  let assemblyFormat = "$indices " # guardsFormat;
}

def Graph_HoldsOp : Graph_IndexedOp<"holds", [Pure]> {
  let summary = "whether no guard is negative";
  let arguments = indexing;
  let results = (outs I1:$result);
  let assemblyFormat = guardsFormat;
}

def Graph_YieldOp : Graph_Op<"yield", [Pure, Terminator]> {
  let arguments = (ins Variadic<AnyType>:$values);
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
}

//===- Compute ops ------------------------------------------------------------------------------===//

def Graph_Compute : OpInterface<"ComputeOp"> {
  let cppNamespace = "::tensmith::graph";
  let methods = [
    InterfaceMethod<"", "const ::tensmith::Exprs &", "getShape">,
    InterfaceMethod<"", "const ::tensmith::Exprs &", "getOver">,
    InterfaceMethod<"", "void", "setShape", (ins "const ::tensmith::Exprs &":$shape)>,
    InterfaceMethod<"", "void", "setOver", (ins "const ::tensmith::Exprs &":$over)>,
  ];
  let extraClassDeclaration = [{
    unsigned getRank() { return getShape().size(); }
    Domain getDomain();
    /// The region that yields the results: a map's body, or another op's epilogue.
    ::mlir::Block &getResultBlock() { return getOperation()->getRegions().back().front(); }
  }];
  let verify = "return verifyComputeOp($_op);";
}

class Graph_ComputeOp<string mnemonic, list<Trait> traits = [RecursiveMemoryEffects]>
    : Graph_Op<mnemonic, traits # [Graph_Compute]> {
  dag loops = (ins Graph_Exprs:$shape, Graph_OptionalExprs:$over);
  string loopsFormat = "$shape (`over` $over^)? attr-dict-with-keyword ";
  string resultsFormat = " (`:` type($results)^)?";
  let arguments = loops;
  let results = (outs Variadic<Graph_Tensor>:$results);
}

def Graph_MapOp : Graph_ComputeOp<"map"> {
  let summary = "elementwise arithmetic and data movement";
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = loopsFormat # "$body" # resultsFormat;
}

def Graph_ReduceOp : Graph_ComputeOp<"reduce"> {
  let summary = "folds `elements` with an associative and commutative `combiner`";
  let regions = (region SizedRegion<1>:$elements, SizedRegion<1>:$identity,
                        SizedRegion<1>:$combiner, SizedRegion<1>:$epilogue);
  let assemblyFormat = loopsFormat #
      "$elements `identity` $identity `combiner` $combiner `epilogue` $epilogue" # resultsFormat;
}

def Graph_ContractOp : Graph_ComputeOp<"contract"> {
  let summary = "the sum of `lhs * rhs`: matrix products and convolutions";
  let description = [{
    Both regions yield the accumulator's type. An operand's own type, zero point and scales show
    as arithmetic on its read.
  }];
  let regions = (region SizedRegion<1>:$lhs, SizedRegion<1>:$rhs, SizedRegion<1>:$epilogue);
  let assemblyFormat = loopsFormat # "$lhs `times` $rhs `epilogue` $epilogue" # resultsFormat;
}

def Graph_AttentionOp : Graph_ComputeOp<"attention"> {
  let summary = "the sum over keys of softmax(score(query . key)) * value";
  let description = [{
    `over` is [keys, depth]. `score` applies any scale, bias and mask. A row whose softmax is NaN,
    as when every score is -inf, gives NaN; with `zeroForNaN` its weights are zero instead.
  }];
  let arguments = !con(loops, (ins UnitAttr:$zeroForNaN));
  let regions = (region SizedRegion<1>:$query, SizedRegion<1>:$key, SizedRegion<1>:$score,
                        SizedRegion<1>:$value, SizedRegion<1>:$epilogue);
  let assemblyFormat = loopsFormat #
      "$query `key` $key `score` $score `value` $value `epilogue` $epilogue" # resultsFormat;
}

def Graph_WinogradOp : Graph_ComputeOp<"winograd"> {
  let summary = "a 3x3 convolution by Winograd's minimal filtering, in tiles of `tile` x `tile`";
  let description = [{
    `shape` is [image, y, x, output channel] and `over` is [input channel, point, input y, input x].
    `input` gives an element of the padded input, and `filter` one of the transformed filter.
  }];
  let arguments = !con(loops, (ins I64Attr:$tile, I64Attr:$dilation));
  let regions = (region SizedRegion<1>:$input, SizedRegion<1>:$filter, SizedRegion<1>:$epilogue);
  let assemblyFormat = loopsFormat # "$input `filter` $filter `epilogue` $epilogue" # resultsFormat;
}

def Graph_ScanOp : Graph_ComputeOp<"scan"> {
  let summary = "running results of `combiner` along the last axis";
  let regions = (region SizedRegion<1>:$elements, SizedRegion<1>:$combiner, SizedRegion<1>:$epilogue);
  let assemblyFormat = loopsFormat # "$elements `combiner` $combiner `epilogue` $epilogue" # resultsFormat;
}

def Graph_SortOp : Graph_ComputeOp<"sort"> {
  let summary = "a stable sort of `elements` along the last axis";
  let regions = (region SizedRegion<1>:$elements, SizedRegion<1>:$lessThan, SizedRegion<1>:$epilogue);
  let assemblyFormat = loopsFormat # "$elements `less` $lessThan `epilogue` $epilogue" # resultsFormat;
}

def Graph_ScatterOp : Graph_ComputeOp<"scatter", [DeclareOpInterfaceMethods<MemoryEffectsOpInterface>]> {
  let summary = "`bases` after the writes of `body`, run in row-major order";
  let description = [{
    `shape` is empty. The arguments of `body` are the results as updated so far. Steps that differ
    in one of the first `independent` indices are known never to touch the same element.
  }];
  let arguments = !con((ins Variadic<Graph_Tensor>:$bases), loops, (ins OptionalAttr<I64Attr>:$independent));
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = "`(` ($bases^ `:` type($bases))? `)` " # loopsFormat # "$body" # resultsFormat;
}

//===- Whole tensors ----------------------------------------------------------------------------===//

def Graph_ConstantOp : Graph_Op<"constant", [Pure]> {
  let summary = "a small `dense` constant, or a `dense_resource` that refers to a mapped file";
  let arguments = (ins ElementsAttr:$value);
  let results = (outs Graph_Tensor:$result);
  let assemblyFormat = "$value attr-dict `:` type($result)";
}

def Graph_ConcatOp : Graph_Op<"concat", [Pure]> {
  let summary = "joins tensors; it costs nothing when their producers can write in place";
  let arguments = (ins Variadic<Graph_Tensor>:$pieces, I64Attr:$axis);
  let results = (outs Graph_Tensor:$result);
  let assemblyFormat = "$pieces `along` $axis attr-dict `:` functional-type($pieces, $result)";
}

def Graph_RenameOp : Graph_Op<"rename", [Pure]> {
  let summary = "the same elements in the same order, under another shape";
  let arguments = (ins Graph_Tensor:$tensor);
  let results = (outs Graph_Tensor:$result);
  let assemblyFormat = "$tensor attr-dict `:` type($tensor) `to` type($result)";
}

def Graph_CallOp : Graph_Op<"call"> {
  let summary = "runs the user's own code: a kernel that is linked in, or else an import";
  let description = [{
    `types` has the ElementType of each input and then of each result, which says what is signed.

    A call with a `dispatch` is of a shader that the program describes itself. The dictionary has
    its `files`, any `workgroup_size`, and for each binding whether it is `read_only`. `launch` has
    three workgroup counts and then the constants. A result that is `tied` to an input starts as a
    copy of it, and is bound in its place; -1 is for none.
  }];
  let arguments = (ins StrAttr:$callee, Variadic<Graph_Tensor>:$inputs, DenseI32ArrayAttr:$types,
                       OptionalAttr<DictionaryAttr>:$dispatch, Graph_OptionalExprs:$launch);
  let results = (outs Variadic<Graph_Tensor>:$results);
  let assemblyFormat = "$callee `(` $inputs `)` attr-dict `:` functional-type($inputs, $results)";
}

//===- Run-time sizes ---------------------------------------------------------------------------===//

def Graph_ReadBackOp : Graph_Op<"read_back", [Pure]> {
  let summary = "waits for a tensor of one i64, and gives it to the host";
  let arguments = (ins Graph_Tensor:$tensor);
  let results = (outs I64:$result);
  let assemblyFormat = "$tensor attr-dict `:` type($tensor)";
}

def Graph_BindOp : Graph_Op<"bind"> {
  let summary = "gives a symbol its value for the rest of the block; no op moves up past this";
  let arguments = (ins I64:$value, I64Attr:$symbol);
  let assemblyFormat = "$value `as` $symbol attr-dict";
}

def Graph_CheckOp : Graph_Op<"check"> {
  let summary = "fails the call if a condition is negative; `{}` in the message is the next value";
  let arguments = (ins Graph_Exprs:$conditions, StrAttr:$message, Graph_Exprs:$values);
  let assemblyFormat = "$conditions `,` $message `,` $values attr-dict";
}
