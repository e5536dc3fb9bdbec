// RUN: tensmith-opt %s configure | FileCheck %s

!square = !graph.tensor<[64, 64], f32>
!vector = !graph.tensor<[64], f32>
!padded = !graph.tensor<[1, 58, 58, 64], f32>
!image = !graph.tensor<[1, 56, 56, 64], f32>
!filter = !graph.tensor<[64, 64, 3, 3], f32>

// The right operand is packed in panels, and the left is staged so that its rows are contiguous.
// CHECK-LABEL: @transposed_product
// CHECK: %[[ROWS:.*]] = graph.map
// CHECK-NEXT: graph.read %arg0 at [i1, i0]
// CHECK: %[[PANELS:.*]] = graph.map
// CHECK-NEXT: graph.read %arg1
// CHECK: graph.contract
// CHECK-NEXT: graph.read %[[ROWS]] at [i0, i2]
// CHECK: graph.read %[[PANELS]] at [div(i1, [[WIDTH:[0-9]+]]), i2, mod(i1, [[WIDTH]])]
func.func @transposed_product(%x: !square, %y: !square) -> !square {
  %z = graph.contract [64, 64] over [64] {
    %a = graph.read %x at [i2, i0] : !square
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

// Packing would cost as much as the product.
// CHECK-LABEL: @one_row
// CHECK-NEXT: graph.reduce [64] over [64]
func.func @one_row(%x: !vector, %y: !square) -> !vector {
  %z = graph.contract [64] over [64] {
    %a = graph.read %x at [i1] : !vector
    graph.yield %a : f32
  } times {
    %a = graph.read %y at [i1, i0] : !square
    graph.yield %a : f32
  } epilogue {
  ^bb0(%sum: f32):
    graph.yield %sum : f32
  } : !vector
  return %z : !vector
}

// CHECK-LABEL: @constant_filter
// CHECK: graph.winograd [1, 56, 56, 64]
// CHECK-NOT: graph.contract
func.func @constant_filter(%x: !padded) -> !image {
  %filter = graph.constant dense<1.0> : tensor<64x64x3x3xf32> : !filter
  %y = graph.contract [1, 56, 56, 64] over [64, 3, 3] {
    %a = graph.read %x at [0, i1 + i5, i2 + i6, i4] : !padded
    graph.yield %a : f32
  } times {
    %a = graph.read %filter at [i3, i4, i5, i6] : !filter
    graph.yield %a : f32
  } epilogue {
  ^bb0(%sum: f32):
    graph.yield %sum : f32
  } : !image
  return %y : !image
}

// This filter would have to be transformed at every call.
// CHECK-LABEL: @filter_given_at_the_call
// CHECK-NOT: graph.winograd
// CHECK: graph.contract
func.func @filter_given_at_the_call(%x: !padded, %filter: !filter) -> !image {
  %y = graph.contract [1, 56, 56, 64] over [64, 3, 3] {
    %a = graph.read %x at [0, i1 + i5, i2 + i6, i4] : !padded
    graph.yield %a : f32
  } times {
    %a = graph.read %filter at [i3, i4, i5, i6] : !filter
    graph.yield %a : f32
  } epilogue {
  ^bb0(%sum: f32):
    graph.yield %sum : f32
  } : !image
  return %y : !image
}
