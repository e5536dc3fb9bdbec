// RUN: tensmith-opt %s sharpen-log-sums | FileCheck %s

!matrix = !graph.tensor<[4, 8], f32>
!vector = !graph.tensor<[4], f32>

// CHECK-LABEL: @exponentials
// CHECK: :2 = graph.reduce
// CHECK: math.log1p
// CHECK-NOT: graph.reduce
// CHECK: return
func.func @exponentials(%x: !matrix) -> !vector {
  %terms = graph.map [4, 8] {
    %a = graph.read %x at [i0, i1] : !matrix
    %b = math.exp %a : f32
    graph.yield %b : f32
  } : !matrix
  %sums = graph.reduce [4] over [8] {
    %a = graph.read %terms at [i0, i1] : !matrix
    graph.yield %a : f32
  } identity {
    %zero = arith.constant 0.0 : f32
    graph.yield %zero : f32
  } combiner {
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    graph.yield %c : f32
  } epilogue {
  ^bb0(%a: f32):
    graph.yield %a : f32
  } : !vector
  %y = graph.map [4] {
    %a = graph.read %sums at [i0] : !vector
    %b = math.log %a : f32
    graph.yield %b : f32
  } : !vector
  return %y : !vector
}

// CHECK-LABEL: @other_terms
// CHECK-NOT: math.log1p
func.func @other_terms(%x: !matrix) -> !vector {
  %terms = graph.map [4, 8] {
    %a = graph.read %x at [i0, i1] : !matrix
    %b = math.absf %a : f32
    graph.yield %b : f32
  } : !matrix
  %sums = graph.reduce [4] over [8] {
    %a = graph.read %terms at [i0, i1] : !matrix
    graph.yield %a : f32
  } identity {
    %zero = arith.constant 0.0 : f32
    graph.yield %zero : f32
  } combiner {
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    graph.yield %c : f32
  } epilogue {
  ^bb0(%a: f32):
    graph.yield %a : f32
  } : !vector
  %y = graph.map [4] {
    %a = graph.read %sums at [i0] : !vector
    %b = math.log %a : f32
    graph.yield %b : f32
  } : !vector
  return %y : !vector
}
