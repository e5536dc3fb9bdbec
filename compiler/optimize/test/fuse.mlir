// RUN: tensmith-opt %s fuse | FileCheck %s

!vector = !graph.tensor<[64], f32>
!square = !graph.tensor<[64, 64], f32>

// CHECK-LABEL: @chain
// CHECK-NEXT: graph.map
// CHECK-NEXT:   graph.read %arg0 at [i1, i0]
// CHECK-NEXT:   math.exp
// CHECK-NEXT:   math.tanh
// CHECK-NOT: graph.map
func.func @chain(%x: !square) -> !square {
  %y = graph.map [64, 64] {
    %a = graph.read %x at [i0, i1] : !square
    %b = math.exp %a : f32
    graph.yield %b : f32
  } : !square
  %z = graph.map [64, 64] {
    %a = graph.read %y at [i1, i0] : !square
    %b = math.tanh %a : f32
    graph.yield %b : f32
  } : !square
  return %z : !square
}

// Inlined, each exponential would be computed 64 times.
// CHECK-LABEL: @broadcast
// CHECK: graph.map [64] {
// CHECK:   math.exp
// CHECK: graph.map [64, 64] {
// CHECK-NOT: math.exp
func.func @broadcast(%x: !vector) -> !square {
  %y = graph.map [64] {
    %a = graph.read %x at [i0] : !vector
    %b = math.exp %a : f32
    graph.yield %b : f32
  } : !vector
  %z = graph.map [64, 64] {
    %a = graph.read %y at [i0] : !vector
    %b = graph.read %y at [i1] : !vector
    %c = arith.mulf %a, %b : f32
    graph.yield %c : f32
  } : !square
  return %z : !square
}

// The product is still needed, so it becomes a second result.
// CHECK-LABEL: @epilogue
// CHECK-NEXT: %[[BOTH:.*]]:2 = graph.contract
// CHECK:      epilogue
// CHECK:        math.tanh
// CHECK-NOT: graph.map
// CHECK: return %[[BOTH]]#1, %[[BOTH]]#0
func.func @epilogue(%x: !square) -> (!square, !square) {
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
  %z = graph.map [64, 64] {
    %a = graph.read %y at [i0, i1] : !square
    %b = math.tanh %a : f32
    graph.yield %b : f32
  } : !square
  return %y, %z : !square, !square
}

// An epilogue has only its own sum at hand.
// CHECK-LABEL: @two_elements_of_a_product
// CHECK: graph.contract
// CHECK: graph.map
// CHECK:   arith.subf
func.func @two_elements_of_a_product(%x: !square) -> !square {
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
  %z = graph.map [64, 64] {
    %a = graph.read %y at [i0, i1] : !square
    %b = graph.read %y at [i1, i0] : !square
    %c = arith.subf %a, %b : f32
    graph.yield %c : f32
  } : !square
  return %z : !square
}

// The padding must stay zero, and not become exp(0).
// CHECK-LABEL: @guarded
// CHECK-NEXT: graph.map
// CHECK-NEXT:   graph.read %arg0 at [i0 - 1] if [i0 - 1]
// CHECK-NEXT:   %[[VALUE:.*]] = math.exp
// CHECK:        %[[INSIDE:.*]] = graph.holds if [i0 - 1]
// CHECK:        arith.select %[[INSIDE]], %[[VALUE]]
func.func @guarded(%x: !vector) -> !vector {
  %y = graph.map [64] {
    %a = graph.read %x at [i0] : !vector
    %b = math.exp %a : f32
    graph.yield %b : f32
  } : !vector
  %z = graph.map [64] {
    %a = graph.read %y at [i0 - 1] if [i0 - 1] : !vector
    graph.yield %a : f32
  } : !vector
  return %z : !vector
}

!rows = !graph.tensor<[s0, 64], f32>

// The epilogue also runs when there are no rows, so the guard must stay.
// CHECK-LABEL: @empty_sum
// CHECK: epilogue
// CHECK:   graph.read %arg0 at [0, i0] if [s0 - 1]
// CHECK-NOT: graph.map
func.func @empty_sum(%x: !rows) -> !vector {
  %y = graph.contract [64] over [s0] {
    %a = graph.read %x at [i1, i0] : !rows
    graph.yield %a : f32
  } times {
    %a = graph.read %x at [i1, i0] : !rows
    graph.yield %a : f32
  } epilogue {
  ^bb0(%sum: f32):
    graph.yield %sum : f32
  } : !vector
  %z = graph.map [64] {
    %a = graph.read %y at [i0] : !vector
    %b = graph.read %x at [0, i0] if [s0 - 1] : !rows
    %c = arith.addf %a, %b : f32
    graph.yield %c : f32
  } : !vector
  return %z : !vector
}
