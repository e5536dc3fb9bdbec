// RUN: tensmith-opt %s insert-copies | FileCheck %s

!vector = !graph.tensor<[8], f32>
!twice = !graph.tensor<[16], f32>
!matrix = !graph.tensor<[2, 4], f32>

// CHECK-LABEL: @returned_input
// CHECK-NEXT: %[[COPY:.*]] = graph.map
// CHECK: return %[[COPY]]
func.func @returned_input(%x: !vector) -> !vector {
  return %x : !vector
}

// CHECK-LABEL: @reshape
// CHECK: %[[ALIAS:.*]] = graph.rename
// CHECK-NEXT: return %[[ALIAS]]
func.func @reshape(%x: !vector) -> !matrix {
  %y = graph.map [8] {
    %a = graph.read %x at [7 - i0] : !vector
    graph.yield %a : f32
  } : !vector
  %z = graph.map [2, 4] {
    %a = graph.read %y at [4 * i0 + i1] : !vector
    graph.yield %a : f32
  } : !matrix
  return %z : !matrix
}

// The computed piece is written in place. The input has to be copied there.
// CHECK-LABEL: @concatenation
// CHECK-NEXT: %[[COMPUTED:.*]] = graph.map
// CHECK: %[[COPY:.*]] = graph.map
// CHECK-NEXT: graph.read %arg0 at [i0]
// CHECK: graph.concat %[[COMPUTED]], %[[COPY]]
func.func @concatenation(%x: !vector) -> !twice {
  %y = graph.map [8] {
    %a = graph.read %x at [7 - i0] : !vector
    graph.yield %a : f32
  } : !vector
  %z = graph.concat %y, %x along 0 : (!vector, !vector) -> !twice
  return %z : !twice
}

// The first scatter must leave the caller's tensor alone. The second has a dead operand.
// CHECK-LABEL: @scatters
// CHECK-NEXT: %[[COPY:.*]] = graph.map
// CHECK: %[[FIRST:.*]] = graph.scatter(%[[COPY]] :
// CHECK-NOT: graph.map
// CHECK: graph.scatter(%[[FIRST]] :
func.func @scatters(%x: !vector) -> !vector {
  %y = graph.scatter(%x : !vector) [] over [2] {
  ^bb0(%target: !vector):
    %one = arith.constant 1.0 : f32
    graph.write %one to %target at [i0] : !vector
    graph.yield
  } : !vector
  %z = graph.scatter(%y : !vector) [] over [2] {
  ^bb0(%target: !vector):
    %two = arith.constant 2.0 : f32
    graph.write %two to %target at [i0 + 4] : !vector
    graph.yield
  } : !vector
  return %z : !vector
}

// An elementwise step overwrites its state. A reversal would read what it has just written, so steps
// go in pairs, there and back. Only an odd one at the end copies.
// CHECK-LABEL: @loop
// CHECK: scf.for
// CHECK-COUNT-4: graph.map
// CHECK-NOT: graph.map
// CHECK: scf.for
// CHECK:   %[[SAME:.*]] = graph.map
// CHECK:   %[[REVERSED:.*]] = graph.map
// CHECK:   %[[COPY:.*]] = graph.map
// CHECK-NEXT: graph.read %[[REVERSED]]
// CHECK:   scf.yield %[[SAME]], %[[COPY]]
func.func @loop(%x: !vector) -> (!vector, !vector) {
  %zero = graph.index [0]
  %one = graph.index [1]
  %count = graph.index [5]
  %y:2 = scf.for %step = %zero to %count step %one iter_args(%p = %x, %q = %x)
      -> (!vector, !vector) : i64 {
    %same = graph.map [8] {
      %a = graph.read %p at [i0] : !vector
      %b = math.exp %a : f32
      graph.yield %b : f32
    } : !vector
    %reversed = graph.map [8] {
      %a = graph.read %q at [7 - i0] : !vector
      graph.yield %a : f32
    } : !vector
    scf.yield %same, %reversed : !vector, !vector
  }
  return %y#0, %y#1 : !vector, !vector
}
