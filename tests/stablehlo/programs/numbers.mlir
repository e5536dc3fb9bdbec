// Results at the edges of types.

func.func @booleans_add_as_or() {
  %a = stablehlo.constant dense<[false, true, true]> : tensor<3xi1>
  %b = stablehlo.constant dense<[false, false, true]> : tensor<3xi1>
  %sum = stablehlo.add %a, %b : tensor<3xi1>
  check.expect_eq_const %sum, dense<[false, true, true]> : tensor<3xi1>
  return
}

func.func @f64_is_not_narrowed() {
  %x = stablehlo.constant dense<[-1.0000000000000002, -1.0e300]> : tensor<2xf64>
  %y = stablehlo.abs %x : tensor<2xf64>
  check.expect_eq_const %y, dense<[1.0000000000000002, 1.0e300]> : tensor<2xf64>
  return
}

func.func @narrow_integers() {
  %a = stablehlo.constant dense<[7, -8, -1]> : tensor<3xi4>
  %one = stablehlo.constant dense<1> : tensor<3xi4>
  %sum = stablehlo.add %a, %one : tensor<3xi4>
  check.expect_eq_const %sum, dense<[-8, -7, 0]> : tensor<3xi4>
  %shifted = stablehlo.shift_right_logical %a, %one : tensor<3xi4>
  check.expect_eq_const %shifted, dense<[3, 4, 7]> : tensor<3xi4>
  %ones = stablehlo.popcnt %a : tensor<3xi4>
  check.expect_eq_const %ones, dense<[3, 1, 4]> : tensor<3xi4>
  %zeros = stablehlo.count_leading_zeros %a : tensor<3xi4>
  check.expect_eq_const %zeros, dense<[1, 0, 0]> : tensor<3xi4>
  return
}

func.func @bits_across_widths() {
  %word = stablehlo.constant dense<0x3F80> : tensor<ui16>
  %nibbles = stablehlo.bitcast_convert %word : (tensor<ui16>) -> tensor<4xi4>
  check.expect_eq_const %nibbles, dense<[0, -8, -1, 3]> : tensor<4xi4>
  %float = stablehlo.bitcast_convert %nibbles : (tensor<4xi4>) -> tensor<bf16>
  check.expect_eq_const %float, dense<1.0> : tensor<bf16>
  return
}

func.func @total_order() {
  %a = stablehlo.constant dense<[-0.0, 0x7F800000, 0xFFC00000]> : tensor<3xf32>
  %b = stablehlo.constant dense<[0.0, 0x7FC00000, 0xFF800000]> : tensor<3xf32>
  %total = stablehlo.compare LT, %a, %b, TOTALORDER : (tensor<3xf32>, tensor<3xf32>) -> tensor<3xi1>
  check.expect_eq_const %total, dense<true> : tensor<3xi1>
  %partial = stablehlo.compare LT, %a, %b : (tensor<3xf32>, tensor<3xf32>) -> tensor<3xi1>
  check.expect_eq_const %partial, dense<false> : tensor<3xi1>
  return
}

func.func @reduced_precision() {
  %x = stablehlo.constant dense<[1.125, 1.375, 70000.0, -1.0e-6]> : tensor<4xf32>
  %y = stablehlo.reduce_precision %x, format = e5m2 : tensor<4xf32>
  check.expect_eq_const %y, dense<[1.0, 1.5, 0x7F800000, -0.0]> : tensor<4xf32>
  return
}

func.func @quantized() {
  %x = stablehlo.constant dense<[[1.0, 100.0], [-1.25, 3.0]]> : tensor<2x2xf32>
  %q = stablehlo.uniform_quantize %x : (tensor<2x2xf32>) -> tensor<2x2x!quant.uniform<i8:f32:1, {0.5:2, 0.25}>>
  %stored = stablehlo.bitcast_convert %q : (tensor<2x2x!quant.uniform<i8:f32:1, {0.5:2, 0.25}>>) -> tensor<2x2xi8>
  check.expect_eq_const %stored, dense<[[4, 127], [0, 12]]> : tensor<2x2xi8>
  %u = stablehlo.uniform_quantize %x : (tensor<2x2xf32>) -> tensor<2x2x!quant.uniform<u8:f32, 1.0:10>>
  %square = stablehlo.dot_general %u, %u, contracting_dims = [1] x [0] : (tensor<2x2x!quant.uniform<u8:f32, 1.0:10>>, tensor<2x2x!quant.uniform<u8:f32, 1.0:10>>) -> tensor<2x2x!quant.uniform<i32:f32, 1.0>>
  %real = stablehlo.uniform_dequantize %square : (tensor<2x2x!quant.uniform<i32:f32, 1.0>>) -> tensor<2x2xf32>
  check.expect_eq_const %real, dense<[[-99.0, 400.0], [-4.0, -91.0]]> : tensor<2x2xf32>
  return
}

// The known answers that the authors of the two generators publish, for a key and counter of zero.
func.func @random_bits() {
  %state = stablehlo.constant dense<0> : tensor<2xui64>
  %next, %bits = stablehlo.rng_bit_generator %state, algorithm = THREE_FRY : (tensor<2xui64>) -> (tensor<2xui64>, tensor<2xui32>)
  check.expect_eq_const %bits, dense<[0x6b200159, 0x99ba4efe]> : tensor<2xui32>
  check.expect_eq_const %next, dense<[0, 1]> : tensor<2xui64>
  %philox:2 = stablehlo.rng_bit_generator %state, algorithm = PHILOX : (tensor<2xui64>) -> (tensor<2xui64>, tensor<4xui32>)
  check.expect_eq_const %philox#1, dense<[0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8]> : tensor<4xui32>
  return
}
