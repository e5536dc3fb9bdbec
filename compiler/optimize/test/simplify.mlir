// RUN: tensmith-opt %s simplify | FileCheck %s

!matrix = !graph.tensor<[s0, s1], f32>
!flat = !graph.tensor<[s0 * s1], f32>
!vector = !graph.tensor<[8], f32>
!twice = !graph.tensor<[16], f32>
!thrice = !graph.tensor<[24], f32>
!square = !graph.tensor<[8, 8], f32>

// CHECK-LABEL: @reshape_and_back
// CHECK-NEXT: return %arg0
func.func @reshape_and_back(%x: !matrix) -> !matrix {
  %flat = graph.map [s0 * s1] {
    %a = graph.read %x at [div(i0, s1), mod(i0, s1)] : !matrix
    graph.yield %a : f32
  } : !flat
  %y = graph.map [s0, s1] {
    %a = graph.read %flat at [i0 * s1 + i1] : !flat
    graph.yield %a : f32
  } : !matrix
  return %y : !matrix
}

// The slice never reaches the padding, so no guard is left.
// CHECK-LABEL: @slice_of_padding
// CHECK-NEXT: graph.map [8]
// CHECK-NEXT:   graph.read %arg0 at [-i0 + 7] :
func.func @slice_of_padding(%x: !vector) -> !vector {
  %padded = graph.map [16] {
    %a = graph.read %x at [i0 - 4] if [i0 - 4, 11 - i0] : !vector
    graph.yield %a : f32
  } : !twice
  %y = graph.map [8] {
    %a = graph.read %padded at [11 - i0] : !twice
    graph.yield %a : f32
  } : !vector
  return %y : !vector
}

// CHECK-LABEL: @splat
// CHECK-NOT: graph.constant
// CHECK: arith.constant 3.0
func.func @splat(%x: !vector) -> !vector {
  %three = graph.constant dense<3.0> : tensor<8xf32> : !vector
  %y = graph.map [8] {
    %a = graph.read %x at [i0] : !vector
    %b = graph.read %three at [i0] : !vector
    %c = arith.mulf %a, %b : f32
    graph.yield %c : f32
  } : !vector
  return %y : !vector
}

// CHECK-LABEL: @repeated_and_unused
// CHECK-NEXT: %[[Y:.*]] = graph.map
// CHECK-NOT: graph.map
// CHECK: return %[[Y]], %[[Y]]
func.func @repeated_and_unused(%x: !vector) -> (!vector, !vector) {
  %first = graph.map [8] {
    %a = graph.read %x at [i0] : !vector
    %b = math.exp %a : f32
    graph.yield %b : f32
  } : !vector
  %second = graph.map [8] {
    %a = graph.read %x at [i0] : !vector
    %b = math.exp %a : f32
    graph.yield %b : f32
  } : !vector
  %unused = graph.concat %first, %x along 0 : (!vector, !vector) -> !twice
  return %first, %second : !vector, !vector
}

// CHECK-LABEL: @arithmetic_on_a_broadcast
// CHECK-NEXT: %[[ROW:.*]] = graph.map [1, 8]
// CHECK:        math.exp
// CHECK:      graph.map [8, 8]
// CHECK-NEXT:   graph.read %[[ROW]] at [0, i1]
func.func @arithmetic_on_a_broadcast(%x: !vector) -> !square {
  %y = graph.map [8, 8] {
    %a = graph.read %x at [i1] : !vector
    %b = math.exp %a : f32
    graph.yield %b : f32
  } : !square
  return %y : !square
}

// Only the read that stays within one piece passes the concatenation by.
// CHECK-LABEL: @reads_of_a_concatenation
// CHECK: %[[WHOLE:.*]] = graph.concat
// CHECK: graph.read %arg1 at [i0]
// CHECK: graph.read %[[WHOLE]] at [i0 + 1]
func.func @reads_of_a_concatenation(%x: !vector, %y: !vector) -> !vector {
  %whole = graph.concat %x, %y along 0 : (!vector, !vector) -> !twice
  %z = graph.map [8] {
    %a = graph.read %whole at [i0 + 8] : !twice
    %b = graph.read %whole at [i0 + 1] : !twice
    %c = arith.addf %a, %b : f32
    graph.yield %c : f32
  } : !vector
  return %z : !vector
}

// CHECK-LABEL: @growing_concatenation
// CHECK-NEXT: %[[SHORT:.*]] = graph.concat %arg0, %arg1 along
// CHECK-NEXT: graph.concat %[[SHORT]], %arg2 along
func.func @growing_concatenation(%x: !vector, %y: !vector, %z: !vector) -> (!twice, !thrice) {
  %short = graph.concat %x, %y along 0 : (!vector, !vector) -> !twice
  %long = graph.concat %x, %y, %z along 0 : (!vector, !vector, !vector) -> !thrice
  return %short, %long : !twice, !thrice
}
