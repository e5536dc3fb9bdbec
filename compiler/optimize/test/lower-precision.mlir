// RUN: tensmith-opt %s lower-precision | FileCheck %s

!square = !graph.tensor<[64, 64], f32>

// CHECK-LABEL: @two_products
// CHECK: graph.contract
// CHECK: } : !graph.tensor<[64, 64], f16>
// CHECK: graph.contract
// CHECK: return %{{.*}} : !graph.tensor<[64, 64], f32>
func.func @two_products(%x: !square) -> !square {
  %y = graph.contract [64, 64] over [64] {
    %a = graph.read %x at [i0, i2] : !square
    graph.yield %a : f32
  } times {
    %a = graph.read %x at [i2, i1] : !square
    graph.yield %a : f32
  } epilogue {
  ^bb0(%sum: f32):
    graph.yield %sum : f32
  } : !square
  %z = graph.contract [64, 64] over [64] {
    %a = graph.read %y at [i0, i2] : !square
    graph.yield %a : f32
  } times {
    %a = graph.read %y at [i2, i1] : !square
    graph.yield %a : f32
  } epilogue {
  ^bb0(%sum: f32):
    graph.yield %sum : f32
  } : !square
  return %z : !square
}

// CHECK-LABEL: @no_product
// CHECK-NOT: f16
func.func @no_product(%x: !square) -> !square {
  %y = graph.map [64, 64] {
    %a = graph.read %x at [i1, i0] : !square
    graph.yield %a : f32
  } : !square
  return %y : !square
}
