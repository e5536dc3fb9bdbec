// Views, and positions that come from data.

func.func @pad_of_nothing() {
  %x = stablehlo.constant dense<> : tensor<0x2xi16>
  %nine = stablehlo.constant dense<9> : tensor<i16>
  %y = stablehlo.pad %x, %nine, low = [1, 0], high = [2, 1], interior = [1, 0] : (tensor<0x2xi16>, tensor<i16>) -> tensor<3x3xi16>
  check.expect_eq_const %y, dense<9> : tensor<3x3xi16>
  return
}

func.func @negative_and_interior_padding() {
  %x = flow.tensor.dynamic_constant dense<[1, 2, 3, 4]> : tensor<4xi32> -> tensor<?xi32>
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %y = stablehlo.pad %x, %zero, low = [-1], high = [1], interior = [0] : (tensor<?xi32>, tensor<i32>) -> tensor<?xi32>
  check.expect_eq_const %y, dense<[2, 3, 4, 0]> : tensor<4xi32>
  %z = stablehlo.pad %x, %zero, low = [-1], high = [-2], interior = [1] : (tensor<?xi32>, tensor<i32>) -> tensor<?xi32>
  check.expect_eq_const %z, dense<[0, 2, 0, 3]> : tensor<4xi32>
  return
}

func.func @composed_views() {
  %x = stablehlo.iota dim = 0 : tensor<10xi32>
  %part = stablehlo.slice %x [2:7] : (tensor<10xi32>) -> tensor<5xi32>
  %y = stablehlo.reverse %part, dims = [0] : tensor<5xi32>
  check.expect_eq_const %y, dense<[6, 5, 4, 3, 2]> : tensor<5xi32>
  return
}

func.func @slices_move_into_range() {
  %x = stablehlo.constant dense<[1, 2, 3, 4]> : tensor<4xi32>
  %far = stablehlo.constant dense<18446744073709551615> : tensor<ui64>
  %before = stablehlo.constant dense<-3> : tensor<i8>
  %end = stablehlo.dynamic_slice %x, %far, sizes = [2] : (tensor<4xi32>, tensor<ui64>) -> tensor<2xi32>
  %y = stablehlo.dynamic_update_slice %x, %end, %before : (tensor<4xi32>, tensor<2xi32>, tensor<i8>) -> tensor<4xi32>
  check.expect_eq_const %y, dense<[3, 4, 3, 4]> : tensor<4xi32>
  return
}

func.func @gather_clamps() {
  %x = stablehlo.constant dense<[[1, 2], [3, 4], [5, 6]]> : tensor<3x2xi32>
  %rows = stablehlo.constant dense<[-5, 0, 2, 100]> : tensor<4xi32>
  %y = "stablehlo.gather"(%x, %rows) {
    dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>,
    slice_sizes = array<i64: 1, 2>
  } : (tensor<3x2xi32>, tensor<4xi32>) -> tensor<4x2xi32>
  check.expect_eq_const %y, dense<[[1, 2], [1, 2], [5, 6], [5, 6]]> : tensor<4x2xi32>
  %same = "stablehlo.torch_index_select"(%x, %rows) {dim = 0 : i64, batch_dims = 0 : i64} : (tensor<3x2xi32>, tensor<4xi32>) -> tensor<4x2xi32>
  check.expect_eq %y, %same : tensor<4x2xi32>
  return
}

func.func @batched_scatter_skips_and_accumulates() {
  %x = stablehlo.constant dense<0> : tensor<2x3xi32>
  %columns = stablehlo.constant dense<[[1, 1], [3, 0]]> : tensor<2x2xi64>
  %updates = stablehlo.constant dense<[[5, 6], [7, 8]]> : tensor<2x2xi32>
  %y = "stablehlo.scatter"(%x, %columns, %updates) ({
  ^bb0(%old: tensor<i32>, %new: tensor<i32>):
    %sum = stablehlo.add %old, %new : tensor<i32>
    stablehlo.return %sum : tensor<i32>
  }) {scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [1], input_batching_dims = [0], scatter_indices_batching_dims = [0], scatter_dims_to_operand_dims = [1], index_vector_dim = 2>
  } : (tensor<2x3xi32>, tensor<2x2xi64>, tensor<2x2xi32>) -> tensor<2x3xi32>
  check.expect_eq_const %y, dense<[[0, 11, 0], [8, 0, 0]]> : tensor<2x3xi32>
  return
}
