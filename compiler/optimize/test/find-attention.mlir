// RUN: sed s/ROW/i0/ %s > %t && tensmith-opt %t find-attention | FileCheck %s
// With the statistics of another row, it is no softmax.
// RUN: sed s/ROW/i1/ %s > %t && tensmith-opt %t find-attention | FileCheck %s --check-prefix=KEPT

!operand = !graph.tensor<[s0, 16], f32>
!scores = !graph.tensor<[s0, s0], f32>
!statistic = !graph.tensor<[s0], f32>

// CHECK-LABEL: @biased
// CHECK-NEXT: graph.attention [s0, 16] over [s0, 16]
// CHECK-NEXT:   graph.read %arg0 at [i0, i3]
// CHECK:      key
// CHECK-NEXT:   graph.read %arg1 at [i2, i3]
// CHECK:      score
// CHECK:        graph.read %arg3 at [i0, i2]
// CHECK:      value
// CHECK-NEXT:   graph.read %arg2 at [i2, i1]
// CHECK-NOT: {{graph.(map|reduce|contract)}}

// KEPT-NOT: graph.attention
// KEPT-COUNT-2: graph.contract
func.func @biased(%q: !operand, %k: !operand, %v: !operand, %bias: !scores) -> !operand {
  %products = graph.contract [s0, s0] over [16] {
    %a = graph.read %q at [i0, i2] : !operand
    graph.yield %a : f32
  } times {
    %a = graph.read %k at [i1, i2] : !operand
    graph.yield %a : f32
  } epilogue {
  ^bb0(%sum: f32):
    graph.yield %sum : f32
  } : !scores
  %scores = graph.map [s0, s0] {
    %a = graph.read %products at [i0, i1] : !scores
    %b = graph.read %bias at [i0, i1] : !scores
    %c = arith.addf %a, %b : f32
    graph.yield %c : f32
  } : !scores
  %peaks = graph.reduce [s0] over [s0] {
    %a = graph.read %scores at [i0, i1] : !scores
    graph.yield %a : f32
  } identity {
    %lowest = arith.constant 0xFF800000 : f32
    graph.yield %lowest : f32
  } combiner {
  ^bb0(%a: f32, %b: f32):
    %c = arith.maximumf %a, %b : f32
    graph.yield %c : f32
  } epilogue {
  ^bb0(%peak: f32):
    graph.yield %peak : f32
  } : !statistic
  %terms = graph.map [s0, s0] {
    %a = graph.read %scores at [i0, i1] : !scores
    %b = graph.read %peaks at [i0] : !statistic
    %c = arith.subf %a, %b : f32
    %d = math.exp %c : f32
    graph.yield %d : f32
  } : !scores
  %sums = graph.reduce [s0] over [s0] {
    %a = graph.read %terms at [i0, i1] : !scores
    graph.yield %a : f32
  } identity {
    %zero = arith.constant 0.0 : f32
    graph.yield %zero : f32
  } combiner {
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    graph.yield %c : f32
  } epilogue {
  ^bb0(%sum: f32):
    graph.yield %sum : f32
  } : !statistic
  %weights = graph.map [s0, s0] {
    %a = graph.read %terms at [i0, i1] : !scores
    %b = graph.read %sums at [ROW] : !statistic
    %c = arith.divf %a, %b : f32
    graph.yield %c : f32
  } : !scores
  %y = graph.contract [s0, 16] over [s0] {
    %a = graph.read %weights at [i0, i2] : !scores
    graph.yield %a : f32
  } times {
    %a = graph.read %v at [i2, i1] : !operand
    graph.yield %a : f32
  } epilogue {
  ^bb0(%sum: f32):
    graph.yield %sum : f32
  } : !operand
  return %y : !operand
}
