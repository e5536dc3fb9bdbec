#include "compiler/import/linalg/read/ReadUpstream.h"

#include "compiler/base/CompileError.h"
#include "compiler/import/linalg/read/IreeDialects.h"
#include "compiler/import/linalg/read/IreeShaders.h"
#include "compiler/import/linalg/read/Lower.h"
#include "compiler/import/linalg/read/Parse.h"
#include "compiler/import/program/NamedParameter.h"

#include "mlir/IR/DialectResourceBlobManager.h"

namespace tensmith::program {
namespace {

using llvm::dyn_cast, llvm::isa;

std::shared_ptr<mlir::MLIRContext> createContext() {
  mlir::DialectRegistry registry;
  registerUpstreamDialects(registry);
  registerIreeDialects(registry);
  auto context =
      std::make_shared<mlir::MLIRContext>(registry, mlir::MLIRContext::Threading::DISABLED);
  context->loadAllAvailableDialects();
  // So that other dialects' attributes pass, and their ops are listed as not supported.
  context->allowUnregisteredDialects();
  return context;
}

Type typeOf(mlir::Type type) {
  if (auto tensor = dyn_cast<mlir::RankedTensorType>(type)) {
    Type result = typeOf(tensor.getElementType());
    result.isScalar = false;
    for (int64_t size : tensor.getShape())
      result.shape.push_back(std::max(size, kDynamic));
    return tensor.getEncoding() ? Type{Type::Unsupported} : result;
  }
  if (auto complex = dyn_cast<mlir::ComplexType>(type)) {
    Type result = typeOf(complex.getElementType());
    result.element.isComplex = true;
    return complex.getElementType().isF32() || complex.getElementType().isF64()
               ? result
               : Type{Type::Unsupported};
  }
  if (std::optional<int64_t> length = lengthOfTosaShape(type))
    return {Type::Tensor, Element::of(ElementType::I64), {*length}};
  std::string name;
  if (type.isIntOrIndexOrFloat() || isa<mlir::OpaqueType>(type))
    llvm::raw_string_ostream(name) << type;
  if (name == kResultStorageType)
    return {Type::Token};
  const Format *format = findFormat(name);
  return format ? Type{.element = {format}, .isScalar = true} : Type{Type::Unsupported};
}

Expr exprOf(mlir::AffineExpr expr) {
  if (auto dimension = dyn_cast<mlir::AffineDimExpr>(expr))
    return Expr::index(dimension.getPosition());
  if (auto constant = dyn_cast<mlir::AffineConstantExpr>(expr))
    return constant.getValue();
  auto binary = dyn_cast<mlir::AffineBinaryOpExpr>(expr);
  if (!binary)
    fail("an indexing map cannot have symbols");
  Expr a = exprOf(binary.getLHS()), b = exprOf(binary.getRHS());
  using enum mlir::AffineExprKind;
  if (expr.getKind() == Add || expr.getKind() == Mul)
    return expr.getKind() == Add ? a + b : a * b;
  if (b.constant().value_or(0) <= 0)
    fail("an indexing map can divide only by a positive constant");
  return expr.getKind() == Mod        ? mod(a, b)
         : expr.getKind() == FloorDiv ? floorDiv(a, b)
                                      : ceilDiv(a, b);
}

/// Copies IR into plain data. Large constants stay in the context.
class Converter {
public:
  explicit Converter(std::shared_ptr<mlir::MLIRContext> context) : context(std::move(context)) {}

  Op convert(mlir::Operation *source) {
    current = source;
    Op op{source->getName().getStringRef().str(), placeOf(source->getLoc())};
    if (source->hasAttr(kInitializerMark))
      op.name = kInitializerMark;
    std::optional<Structure> structure = structureOf(source);
    if (structure)
      describe(*structure, op.attributes);
    if (op.name == "complex.constant")
      op.attributes.set("value",
                        elementsOf(mlir::DenseElementsAttr::get(
                            mlir::RankedTensorType::get({}, source->getResult(0).getType()),
                            source->getAttr("value"))));
    for (mlir::NamedAttribute named : source->getAttrDictionary())
      op.attributes.set(named.getName().getValue(),
                        convert(named.getValue(), holdsData(op, named)));
    for (mlir::Value operand : source->getOperands())
      op.operands.push_back(idOf(operand));
    for (mlir::Value result : source->getResults())
      op.results.push_back({idOf(result), typeOf(result.getType())});
    for (mlir::Region &region : source->getRegions())
      op.regions.push_back(convert(region));
    current = source;
    return op;
  }

  /// The op that a fault belongs to.
  mlir::Operation *current = nullptr;

private:
  ValueId idOf(mlir::Value value) { return ids.try_emplace(value, ids.size()).first->second; }

  /// In these attributes, a plain number is a tensor of rank 0.
  static bool holdsData(const Op &op, mlir::NamedAttribute named) {
    return named.getName() == "initial_value" ||
           (named.getName() == "value" &&
            (op.name.ends_with("constant") || op.name.ends_with("global")));
  }

  static void describe(const Structure &structure, Attributes &attributes) {
    AttributeList maps, isReduction;
    for (mlir::AffineMap map : structure.maps) {
      AffineResults results;
      llvm::transform(map.getResults(), std::back_inserter(results), exprOf);
      maps.push_back({results});
    }
    for (bool kind : structure.isReduction)
      isReduction.push_back({int64_t{kind}});
    attributes.set("indexing_maps", {maps});
    attributes.set("is_reduction", {isReduction});
  }

  Region convert(mlir::Region &source) {
    Region region;
    if (source.empty())
      return region;
    if (!source.hasOneBlock())
      fail("a region with several blocks is not supported here");
    for (mlir::BlockArgument argument : source.getArguments()) {
      auto name = dyn_cast<mlir::NameLoc>(argument.getLoc());
      region.arguments.push_back(
          {idOf(argument), typeOf(argument.getType()), name ? name.getName().str() : ""});
    }
    for (mlir::Operation &op : source.front())
      // The lowering has read these, and leaves them behind.
      if (op.getName().getStringRef() != "tosa.const_shape" || !op.use_empty())
        region.ops.push_back(convert(&op));
    return region;
  }

  Attribute convert(mlir::Attribute source, bool isData = false) {
    if (auto number = dyn_cast<mlir::TypedAttr>(source);
        isData && isa<mlir::IntegerAttr, mlir::FloatAttr>(source))
      return elementsOf(
          mlir::DenseElementsAttr::get(mlir::RankedTensorType::get({}, number.getType()), source));
    if (std::optional<llvm::StringRef> mode = nameOfResizeMode(source))
      return {mode->str()};
    return llvm::TypeSwitch<mlir::Attribute, Attribute>(source)
        .Case([](mlir::UnitAttr) { return Attribute{int64_t{1}}; })
        .Case([](mlir::BoolAttr truth) { return Attribute{int64_t{truth.getValue()}}; })
        .Case([](mlir::IntegerAttr x) {
          return Attribute{x.getValue().sextOrTrunc(64).getSExtValue()};
        })
        .Case([](mlir::FloatAttr x) { return Attribute{x.getValueAsDouble()}; })
        .Case([](mlir::StringAttr text) { return Attribute{text.str()}; })
        .Case([](mlir::SymbolRefAttr symbol) { return Attribute{symbol.getLeafReference().str()}; })
        .Case([](mlir::OpaqueAttr opaque) {
          Scanner text(opaque.getAttrData(), 0);
          return text.acceptWord(kNamedParameter) ? readNamedParameter(text) : Attribute();
        })
        .Case([](mlir::TypeAttr type) { return Attribute{typeOf(type.getValue())}; })
        .Case<mlir::DenseI32ArrayAttr, mlir::DenseI64ArrayAttr>([](auto array) {
          AttributeList members;
          for (int64_t member : array.asArrayRef())
            members.push_back({member});
          return Attribute{members};
        })
        .Case([&](mlir::ArrayAttr array) {
          AttributeList members;
          for (mlir::Attribute member : array)
            members.push_back(convert(member));
          return Attribute{members};
        })
        .Case([&](mlir::DictionaryAttr dictionary) {
          Attributes entries;
          for (mlir::NamedAttribute named : dictionary)
            entries.set(named.getName().getValue(), convert(named.getValue()));
          return Attribute{entries};
        })
        .Case([&](mlir::ElementsAttr elements) {
          return isa<mlir::VectorType>(elements.getType()) ? Attribute() : elementsOf(elements);
        })
        .Default([](mlir::Attribute) { return Attribute(); });
  }

  Attribute elementsOf(mlir::ElementsAttr source) {
    Type type = typeOf(source.getType());
    if (type.kind != Type::Tensor)
      fail("a constant has a type that is not supported");
    if (auto sparse = dyn_cast<mlir::SparseElementsAttr>(source))
      return {elementsFromSparse(type, std::get<Elements>(elementsOf(sparse.getIndices()).value),
                                 std::get<Elements>(elementsOf(sparse.getValues()).value))};
    llvm::ArrayRef<char> raw;
    if (auto dense = dyn_cast<mlir::DenseIntOrFPElementsAttr>(source)) {
      if (type.element.format->bits > 8 && type.element.format->isSmallInteger())
        return {widen(type, dense)};
      raw = dense.getRawData();
    } else if (auto resource = dyn_cast<mlir::DenseResourceElementsAttr>(source)) {
      if (!resource.getRawHandle().getBlob())
        failElided(resource.getRawHandle().getKey());
      raw = resource.getData();
    }
    return {elementsFromRaw(type, {raw.data(), raw.size()}, context)};
  }

  /// MLIR gives such integers fewer bytes than we do.
  static Elements widen(const Type &type, mlir::DenseIntOrFPElementsAttr dense) {
    std::string bytes;
    for (const llvm::APInt &element : dense.getValues<llvm::APInt>()) {
      int64_t value = element.getSExtValue();
      bytes.append(reinterpret_cast<const char *>(&value), storageBytes(type.element.storage()));
      if (dense.isSplat())
        break;
    }
    return elementsFromRaw(type, std::move(bytes));
  }

  std::shared_ptr<mlir::MLIRContext> context;
  llvm::DenseMap<mlir::Value, ValueId> ids;
};

/// The conversions assume what this checks.
mlir::WalkResult requireRankedTensors(mlir::Operation *op) {
  if (auto function = dyn_cast<mlir::func::FuncOp>(op);
      function && llvm::any_of(function.getArgumentTypes(), llvm::IsaPred<mlir::BaseMemRefType>))
    return op->emitError("a function on memrefs is not a model; compile it with --emit=object, or "
                         "with tensmith::Jit");
  auto isUnranked = llvm::IsaPred<mlir::UnrankedTensorType>;
  if (llvm::none_of(op->getOperandTypes(), isUnranked) &&
      llvm::none_of(op->getResultTypes(), isUnranked))
    return mlir::WalkResult::advance();
  return op->emitError("a tensor must have a rank");
}

} // namespace

Program readUpstream(const std::string &path, std::string_view file, std::string_view piece) {
  std::shared_ptr<mlir::MLIRContext> context = createContext();
  auto module = parseUpstream(*context, path, file, piece, [](mlir::ModuleOp parsed) {
    return mlir::failure(
        parsed.walk<mlir::WalkOrder::PreOrder>(requireRankedTensors).wasInterrupted() ||
        failed(resolveDispatches(parsed)) || failed(lowerToLinalg(parsed)));
  });

  Converter converter(context);
  Program program;
  try {
    for (mlir::Operation &op : *module->getBody())
      program.add(converter.convert(&op));
  } catch (const Invalid &fault) {
    throw CompileError(
        fmt::format("{}{}: {}", path, placeOf(converter.current->getLoc()), fault.what()));
  }
  return program;
}

std::vector<std::string> opsReadAsOthers() {
  std::vector<std::string> names(loweredOps().begin(), loweredOps().end());
  std::shared_ptr<mlir::MLIRContext> context = createContext();
  for (mlir::RegisteredOperationName name : context->getRegisteredOperations())
    if (isStructured(name))
      names.push_back(name.getStringRef().str());
  return names;
}

} // namespace tensmith::program
