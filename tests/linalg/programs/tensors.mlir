// The `tensor` dialect, with sizes and positions that are known only when it runs.

func.func @slices() {
  %x = flow.tensor.dynamic_constant dense<[[1, 2, 3, 4], [5, 6, 7, 8]]> : tensor<2x4xi32> -> tensor<?x?xi32>
  %positions = util.unfoldable_constant dense<[1.0, 2.0]> : tensor<2xf32>
  %c0 = arith.constant 0 : index
  %real = tensor.extract %positions[%c0] : tensor<2xf32>
  %whole = arith.fptosi %real : f32 to i32
  %one = arith.index_cast %whole : i32 to index
  %row = tensor.extract_slice %x[%one, %one] [1, 2] [1, 2] : tensor<?x?xi32> to tensor<2xi32>
  check.expect_eq_const(%row, dense<[6, 8]> : tensor<2xi32>) : tensor<2xi32>
  %y = tensor.insert_slice %row into %x[0, %one] [2, 1] [1, 1] : tensor<2xi32> into tensor<?x?xi32>
  %z = tensor.insert %whole into %y[%one, %c0] : tensor<?x?xi32>
  %fixed = tensor.cast %z : tensor<?x?xi32> to tensor<2x4xi32>
  check.expect_eq_const(%fixed, dense<[[1, 6, 3, 4], [1, 8, 7, 8]]> : tensor<2x4xi32>) : tensor<2x4xi32>
  return
}

func.func @shapes() {
  %x = flow.tensor.dynamic_constant dense<[[1, 2, 3], [4, 5, 6]]> : tensor<2x3xi8> -> tensor<?x3xi8>
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %flat = tensor.collapse_shape %x [[0, 1]] : tensor<?x3xi8> into tensor<?xi8>
  %count = tensor.dim %flat, %c0 : tensor<?xi8>
  %half = affine.apply affine_map<(n) -> (n floordiv 2)>(%count)
  %pairs = tensor.expand_shape %flat [[0, 1]] output_shape [%half, 2] : tensor<?xi8> into tensor<?x2xi8>
  %rank = tensor.rank %x : tensor<?x3xi8>
  %shape = tensor.from_elements %half, %rank : tensor<2xindex>
  %same = tensor.reshape %x(%shape) : (tensor<?x3xi8>, tensor<2xindex>) -> tensor<?x2xi8>
  check.expect_eq(%pairs, %same) : tensor<?x2xi8>
  %minus = arith.constant -1 : i8
  %ones = tensor.splat %minus[%half] : tensor<?x1xi8>
  %both = tensor.concat dim(1) %pairs, %ones : (tensor<?x2xi8>, tensor<?x1xi8>) -> tensor<3x3xi8>
  %bits = tensor.bitcast %both : tensor<3x3xi8> to tensor<3x3xui8>
  check.expect_eq_const(%bits, dense<[[1, 2, 255], [3, 4, 255], [5, 6, 255]]> : tensor<3x3xui8>) : tensor<3x3xui8>
  return
}

func.func @regions() {
  %c1 = arith.constant 1 : index
  %c3 = arith.constant 3 : index
  %squares = tensor.generate %c3 {
  ^bb0(%i: index):
    %square = arith.muli %i, %i : index
    %narrow = arith.index_castui %square : index to i32
    tensor.yield %narrow : i32
  } : tensor<?xi32>
  %padded = tensor.pad %squares low[%c1] high[2] {
  ^bb0(%i: index):
    %back = arith.subi %c1, %i : index
    %narrow = arith.index_cast %back : index to i32
    tensor.yield %narrow : i32
  } : tensor<?xi32> to tensor<6xi32>
  check.expect_eq_const(%padded, dense<[1, 0, 1, 4, -3, -4]> : tensor<6xi32>) : tensor<6xi32>
  return
}

func.func @constants() {
  %sparse = arith.constant sparse<[[0, 1], [1, 0]], [7.0, 8.0]> : tensor<2x2xf32>
  check.expect_almost_eq_const(%sparse, dense<[[0.0, 7.25], [8.0, 0.0]]> : tensor<2x2xf32>, atol 0.5) : tensor<2x2xf32>
  %blob = arith.constant dense_resource<weights> : tensor<2xf32>
  %hidden = util.optimization_barrier %blob : tensor<2xf32>
  check.expect_eq_const %hidden, dense<[1.0, -2.0]> : tensor<2xf32>
  %truths = arith.constant dense<true> : tensor<3xi1>
  %narrow = arith.extsi %truths : tensor<3xi1> to tensor<3xi4>
  check.expect_eq_const(%narrow, dense<[-1, -1, -1]> : tensor<3xi4>) : tensor<3xi4>
  %no = util.unfoldable_constant 0 : i32
  check.expect_false(%no) : i32
  return
}

{-#
  dialect_resources: { builtin: { weights: "0x040000000000803F000000C0" } }
#-}
