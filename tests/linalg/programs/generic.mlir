// Each form of `linalg.generic`.

#all = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>
!matrix = tensor<2x3xi32>
!pair = tensor<2xi32>

func.func private @matrix() -> !matrix {
  %x = arith.constant dense<[[3, 9, 9], [7, 1, 2]]> : !matrix
  return %x : !matrix
}

func.func @results_in_two_layouts() {
  %x = call @matrix() : () -> !matrix
  %empty = tensor.empty() : tensor<3x2xi32>
  %c2 = arith.constant 2 : index
  %y:2 = linalg.generic {indexing_maps = [#all, affine_map<(i, j) -> (j, i)>], iterator_types = ["parallel", "parallel"]}
      outs(%x, %empty : !matrix, tensor<3x2xi32>) {
  ^bb0(%old: i32, %unused: i32):
    %i = linalg.index 0 : index
    %j = linalg.index 1 : index
    %last = arith.cmpi eq, %j, %c2 : index
    %next = scf.if %last -> i32 {
      scf.yield %old : i32
    } else {
      %right = affine.apply affine_map<(j) -> (j + 1)>(%j)
      %read = tensor.extract %x[%i, %right] : !matrix
      scf.yield %read : i32
    }
    linalg.yield %next, %old : i32, i32
  } -> (!matrix, tensor<3x2xi32>)
  check.expect_eq_const %y#0, dense<[[9, 9, 9], [1, 2, 2]]> : !matrix
  check.expect_eq_const %y#1, dense<[[3, 7], [9, 1], [9, 2]]> : tensor<3x2xi32>
  return
}

func.func @two_reductions() {
  %x = call @matrix() : () -> !matrix
  %start = arith.constant dense<2> : !pair
  %kept = arith.constant dense<5> : tensor<2x1xi32>
  %y:2 = linalg.generic {indexing_maps = [#all, #row, affine_map<(i, j) -> (i, 0)>], iterator_types = ["parallel", "reduction"]}
      ins(%x : !matrix) outs(%start, %kept : !pair, tensor<2x1xi32>) {
  ^bb0(%a: i32, %sum: i32, %bits: i32):
    %square = arith.muli %a, %a : i32
    %more = arith.addi %square, %sum : i32
    %flipped = arith.xori %bits, %a : i32
    linalg.yield %more, %flipped : i32, i32
  } -> (!pair, tensor<2x1xi32>)
  check.expect_eq_const %y#0, dense<[173, 56]> : !pair
  check.expect_eq_const %y#1, dense<[[6], [1]]> : tensor<2x1xi32>
  return
}

func.func @a_reduction_whose_order_matters() {
  %x = call @matrix() : () -> !matrix
  %start = arith.constant dense<0> : !pair
  %ten = arith.constant 10 : i32
  %y = linalg.generic {indexing_maps = [#all, #row], iterator_types = ["parallel", "reduction"]}
      ins(%x : !matrix) outs(%start : !pair) {
  ^bb0(%digit: i32, %number: i32):
    %shifted = arith.muli %number, %ten : i32
    %next = arith.addi %shifted, %digit : i32
    linalg.yield %next : i32
  } -> !pair
  check.expect_eq_const %y, dense<[399, 712]> : !pair
  return
}

func.func @maps_that_divide_and_skip() {
  %x = call @matrix() : () -> !matrix
  %start = arith.constant dense<0> : tensor<6x2xi32>
  %shape = tensor.empty() : tensor<6xi32>
  %y = linalg.generic {
      indexing_maps = [affine_map<(n) -> (n floordiv 3, n mod 3)>, affine_map<(n) -> (n)>, affine_map<(n) -> (n, n mod 2)>],
      iterator_types = ["parallel"]} ins(%x, %shape : !matrix, tensor<6xi32>) outs(%start : tensor<6x2xi32>) {
  ^bb0(%a: i32, %unused: i32, %old: i32):
    linalg.yield %a : i32
  } -> tensor<6x2xi32>
  check.expect_eq_const %y, dense<[[3, 0], [0, 9], [9, 0], [0, 7], [1, 0], [0, 2]]> : tensor<6x2xi32>
  return
}
