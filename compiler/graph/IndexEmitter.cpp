#include "compiler/graph/IndexEmitter.h"

#include "compiler/base/CompileError.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;

namespace tensmith::graph {
namespace {

/// How far inside the loops a term's value is first known.
unsigned depthOf(const Term &term) {
  unsigned depth = 0;
  term.expr().walk([&](const Atom &atom) {
    if (atom.kind == AtomKind::Index || atom.kind == AtomKind::Operand)
      depth = std::max(depth, atom.kind == AtomKind::Index ? atom.id + 1 : UINT_MAX);
  });
  return depth;
}

} // namespace

IndexEmitter::Scope::~Scope() {
  for (; emitter.history.size() > valueCount; emitter.history.pop_back())
    emitter.values.erase(emitter.history.back());
  emitter.domain.truncate(indexCount);
}

void IndexEmitter::bind(const Expr &variable, Value value) {
  values[variable] = value;
  history.push_back(variable);
}

Value IndexEmitter::valueOf(const Expr &expr) {
  if (auto found = values.find(expr); found != values.end())
    return found->second;
  Value value = emit(expr);
  bind(expr, value);
  return value;
}

Value IndexEmitter::holds(const Exprs &guards) {
  Value all = arith::ConstantIntOp::create(ir, 1, 1);
  for (const Expr &guard : guards) {
    Value bound = valueOf(-guard.constantTerm());
    all = binary<arith::AndIOp>(binary<arith::CmpIOp>(valueOf(guard - guard.constantTerm()), bound,
                                                      arith::CmpIPredicate::sge),
                                all);
  }
  return all;
}

void IndexEmitter::broadcastAlike(MutableArrayRef<Value> operands) {
  auto isVector = [](Value value) { return isa<VectorType>(value.getType()); };
  Value *model = llvm::find_if(operands, isVector);
  if (model == operands.end())
    return;
  auto type = cast<VectorType>(model->getType());
  for (Value &value : operands)
    if (!isVector(value))
      value = ir.createOrFold<vector::BroadcastOp>(type.clone(value.getType()), value);
}

Value IndexEmitter::emit(const Expr &expr) {
  // A constant that does not fit can only be a bound that no index reaches.
  if (expr.isConstant())
    return arith::ConstantIntOp::create(
        ir, std::clamp(expr.constantTerm(), llvm::minIntN(bits), llvm::maxIntN(bits)), bits);
  if (const Atom *atom = expr.asAtom())
    return emit(*atom);
  // Adding the innermost part last leaves the rest to be hoisted out of its loop.
  std::span<const Term> terms = expr.terms();
  if (terms.size() > 1 || expr.constantTerm() != 0) {
    Expr last = expr.constantTerm() != 0 ? Expr(expr.constantTerm())
                                         : std::ranges::max_element(terms, {}, depthOf)->expr();
    Value rest = valueOf(expr - last);
    return binary<arith::AddIOp>(rest, valueOf(last));
  }
  Term rest = terms.front();
  auto innermost = std::ranges::max_element(rest.factors, {},
                                            [](const Atom &atom) { return depthOf({1, {atom}}); });
  Value factor = valueOf(Expr(*innermost));
  rest.factors.erase(innermost);
  return binary<arith::MulIOp>(factor, valueOf(rest.expr()));
}

Value IndexEmitter::emit(const Atom &atom) {
  if (atom.isVariable())
    throw CompileError("internal error: " + Expr(atom).str() + " is used where it has no value");
  if (atom.kind == AtomKind::Div || atom.kind == AtomKind::Mod)
    return divide(atom);
  Value a = valueOf(atom.lhs), b = valueOf(atom.rhs);
  if (atom.kind == AtomKind::Min)
    return binary<arith::MinSIOp>(a, b);
  if (atom.kind == AtomKind::Max)
    return binary<arith::MaxSIOp>(a, b);
  std::array operands = {binary<arith::CmpIOp>(a, valueOf(1), arith::CmpIPredicate::eq), b, a};
  broadcastAlike(operands);
  return arith::SelectOp::create(ir, operands[0], operands[1], operands[2]);
}

Value IndexEmitter::divide(const Atom &atom) {
  Value a = valueOf(atom.lhs), b = valueOf(atom.rhs);
  // A division by zero has an unspecified value, but must not trap.
  if (!atom.rhs.isConstant())
    b = binary<arith::MaxSIOp>(b, valueOf(1));
  if (division == Division::UnsignedWhereProved && domain.provesNonNegative(atom.lhs))
    return atom.kind == AtomKind::Div ? binary<arith::DivUIOp>(a, b) : binary<arith::RemUIOp>(a, b);
  Value quotient = binary<arith::FloorDivSIOp>(a, b);
  return atom.kind == AtomKind::Div ? quotient
                                    : binary<arith::SubIOp>(a, binary<arith::MulIOp>(quotient, b));
}

} // namespace tensmith::graph
