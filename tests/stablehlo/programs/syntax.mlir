// Every way to write a constant, and ops in the pretty and the generic form.

!row = tensor<3xi32>
#ones = dense<1> : tensor<3xi32>
#here = loc("model.py":3:1)

module @syntax attributes {mhlo.num_replicas = 1 : i32} {
  sdy.mesh @mesh = <["x"=1]>

  func.func @constants() {
    %hex = stablehlo.constant dense<"0x010000000200000003000000"> : !row
    check.expect_eq_const %hex, dense<[1, 2, 3]> : !row
    %splat = "stablehlo.constant"() {value = #ones} : () -> !row loc(#here)
    check.expect_eq_const %splat, dense<[1, 1, 1]> : !row
    %blob = stablehlo.constant dense_resource<weights> : tensor<2xf32>
    check.expect_eq_const %blob, dense<[1.0, -2.0]> : tensor<2xf32>
    %sparse = stablehlo.constant sparse<[[0, 1], [1, 0]], [7.0, 0x7F800000]> : tensor<2x2xf32>
    check.expect_eq_const %sparse, dense<[[0.0, 7.0], [0x7F800000, 0.0]]> : tensor<2x2xf32>
    %packed = stablehlo.constant dense<"0x05"> : tensor<4xi1>
    check.expect_eq_const %packed, dense<[true, false, true, false]> : tensor<4xi1>
    return
  }

  func.func @both_forms() {
    %a = stablehlo.constant dense<[[1, 2], [3, 4]]> : tensor<2x2xi32>
    %pretty = stablehlo.dot_general %a, %a, contracting_dims = [1] x [0], precision = [DEFAULT, DEFAULT] : (tensor<2x2xi32>, tensor<2x2xi32>) -> tensor<2x2xi32>
    %generic = "stablehlo.dot_general"(%a, %a) <{dot_dimension_numbers = #stablehlo.dot<lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [0]>}> : (tensor<2x2xi32>, tensor<2x2xi32>) -> tensor<2x2xi32>
    %sharded = sdy.sharding_constraint %pretty <@mesh, [{"x"}, {}]> : tensor<2x2xi32>
    check.expect_eq %sharded, %generic : tensor<2x2xi32>
    check.expect_eq_const %generic, dense<[[7, 10], [15, 22]]> : tensor<2x2xi32>
    return
  }

  func.func @tuples() {
    %a = stablehlo.constant dense<[1, 2, 3]> : !row
    %token = stablehlo.create_token : !stablehlo.token
    %pair = stablehlo.tuple %token, %a : tuple<!stablehlo.token, !row>
    %b = stablehlo.get_tuple_element %pair[1] : (tuple<!stablehlo.token, !row>) -> !row
    check.expect_eq %a, %b : !row
    return
  }
}

{-#
  dialect_resources: { builtin: { weights: "0x040000000000803F000000C0" } }
#-}

// -----

// Sizes as torch-mlir computes them.
func.func @sizes_as_scalars() {
  %x = flow.tensor.dynamic_constant dense<[[1, 2], [3, 4]]> : tensor<2x2xi32> -> tensor<?x2xi32>
  %c0 = arith.constant 0 : index
  %two = arith.constant 2 : i64
  %rows = tensor.dim %x, %c0 : tensor<?x2xi32>
  %wide = arith.index_cast %rows : index to i64
  %count = arith.muli %wide, %two : i64
  %shape = tensor.from_elements %count : tensor<1xi64>
  %y = stablehlo.dynamic_reshape %x, %shape : (tensor<?x2xi32>, tensor<1xi64>) -> tensor<?xi32>
  check.expect_eq_const %y, dense<[1, 2, 3, 4]> : tensor<4xi32>
  %third = tensor.extract %y[%rows] : tensor<?xi32>
  check.expect_eq_const %third, dense<3> : tensor<i32>
  return
}

// IREE's style.
func.func @hidden_shapes() {
  %x = flow.tensor.dynamic_constant dense<[1.0, 2.0, 3.0]> : tensor<3xf32> -> tensor<?xf32>
  %y = util.unfoldable_constant dense<0.5> : tensor<3xf32>
  %z = util.optimization_barrier %y : tensor<3xf32>
  %sum = chlo.broadcast_add %x, %z : (tensor<?xf32>, tensor<3xf32>) -> tensor<?xf32>
  %cast = tensor.cast %sum : tensor<?xf32> to tensor<3xf32>
  check.expect_almost_eq_const(%cast, dense<[1.5, 2.5, 3.50005]> : tensor<3xf32>) : tensor<3xf32>
  check.expect_almost_eq(%cast, %y, atol 3.5) : tensor<3xf32>
  %one = arith.constant 1 : i32
  check.expect_true(%one) : i32
  %no = arith.constant false
  check.expect_false(%no) : i1
  return
}

// -----
