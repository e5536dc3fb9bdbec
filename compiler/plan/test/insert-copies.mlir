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

// Each level that goes in pairs triples the loops inside it, so the outermost is left alone.
// CHECK-LABEL: @nested_loops
// CHECK-NOT: graph.index [2]
// CHECK: scf.for
func.func @nested_loops(%p0: !vector, %q0: !vector) -> !vector {
  %a = graph.index [0]
  %b = graph.index [5]
  %c = graph.index [1]
  %y1:2 = scf.for %i1 = %a to %b step %c iter_args(%p1 = %q0, %q1 = %p0) -> (!vector, !vector) : i64 {
  %y2:2 = scf.for %i2 = %a to %b step %c iter_args(%p2 = %q1, %q2 = %p1) -> (!vector, !vector) : i64 {
  %y3:2 = scf.for %i3 = %a to %b step %c iter_args(%p3 = %q2, %q3 = %p2) -> (!vector, !vector) : i64 {
  %y4:2 = scf.for %i4 = %a to %b step %c iter_args(%p4 = %q3, %q4 = %p3) -> (!vector, !vector) : i64 {
  %y5:2 = scf.for %i5 = %a to %b step %c iter_args(%p5 = %q4, %q5 = %p4) -> (!vector, !vector) : i64 {
  %y6:2 = scf.for %i6 = %a to %b step %c iter_args(%p6 = %q5, %q6 = %p5) -> (!vector, !vector) : i64 {
  %y7:2 = scf.for %i7 = %a to %b step %c iter_args(%p7 = %q6, %q7 = %p6) -> (!vector, !vector) : i64 {
    scf.yield %q7, %p7 : !vector, !vector }
    scf.yield %y7#0, %y7#1 : !vector, !vector }
    scf.yield %y6#0, %y6#1 : !vector, !vector }
    scf.yield %y5#0, %y5#1 : !vector, !vector }
    scf.yield %y4#0, %y4#1 : !vector, !vector }
    scf.yield %y3#0, %y3#1 : !vector, !vector }
    scf.yield %y2#0, %y2#1 : !vector, !vector }
  return %y1#0 : !vector
}
