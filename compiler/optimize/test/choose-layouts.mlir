// RUN: tensmith-opt %s choose-layouts | FileCheck %s

!input = !graph.tensor<[1, 32, 102], f32>
!filter = !graph.tensor<[48, 32, 3], f32>
!output = !graph.tensor<[1, 48, 100], f32>
!pooled = !graph.tensor<[1, 48, 50], f32>

// The convolution goes channels-last, the pool follows it, and the result keeps the model's order.
// CHECK-LABEL: @convolution_and_pool
// CHECK: %[[CONVOLVED:.*]] = graph.contract [100, 48] over
// CHECK: %[[POOLED:.*]] = graph.reduce [50, 48] over [2]
// CHECK-NEXT: graph.read %[[CONVOLVED]] at [2 * i0 + i2, i1]
// CHECK: graph.map [1, 48, 50]
// CHECK-NEXT: graph.read %[[POOLED]] at [i2, i1]
func.func @convolution_and_pool(%x: !input) -> !pooled {
  %filter = graph.constant dense<1.0> : tensor<48x32x3xf32> : !filter
  %y = graph.contract [1, 48, 100] over [32, 3] {
    %a = graph.read %x at [0, i3, i2 + i4] : !input
    graph.yield %a : f32
  } times {
    %a = graph.read %filter at [i1, i3, i4] : !filter
    graph.yield %a : f32
  } epilogue {
  ^bb0(%sum: f32):
    graph.yield %sum : f32
  } : !output
  %z = graph.reduce [1, 48, 50] over [2] {
    %a = graph.read %y at [0, i1, 2 * i2 + i3] : !output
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
  } : !pooled
  return %z : !pooled
}

// Another order would only cost a copy back.
// CHECK-LABEL: @returned_map
// CHECK-NEXT: %[[Y:.*]] = graph.map [3, 32, 48]
// CHECK: return %[[Y]]
func.func @returned_map(%x: !filter) -> !graph.tensor<[3, 32, 48], f32> {
  %y = graph.map [3, 32, 48] {
    %a = graph.read %x at [i2, i1, i0] : !filter
    %b = math.exp %a : f32
    graph.yield %b : f32
  } : !graph.tensor<[3, 32, 48], f32>
  return %y : !graph.tensor<[3, 32, 48], f32>
}
