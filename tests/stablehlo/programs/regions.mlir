// Ops that apply a region to elements, and convolutions.

func.func @initial_value_counts_once() {
  %x = stablehlo.constant dense<1.0> : tensor<2x625xf16>
  %ten = stablehlo.constant dense<10.0> : tensor<f16>
  %sums = stablehlo.reduce(%x init: %ten) applies stablehlo.add across dimensions = [1] : (tensor<2x625xf16>, tensor<f16>) -> tensor<2xf16>
  check.expect_eq_const %sums, dense<635.0> : tensor<2xf16>
  return
}

func.func @argmax() {
  %x = stablehlo.constant dense<[3.0, 9.0, -1.0, 4.0]> : tensor<4xf32>
  %positions = stablehlo.iota dim = 0 : tensor<4xi32>
  %lowest = stablehlo.constant dense<0xFF800000> : tensor<f32>
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %best:2 = stablehlo.reduce(%x init: %lowest), (%positions init: %zero) across dimensions = [0] : (tensor<4xf32>, tensor<4xi32>, tensor<f32>, tensor<i32>) -> (tensor<f32>, tensor<i32>)
   reducer(%a: tensor<f32>, %b: tensor<f32>) (%i: tensor<i32>, %j: tensor<i32>) {
    %wins = stablehlo.compare GT, %a, %b : (tensor<f32>, tensor<f32>) -> tensor<i1>
    %value = stablehlo.maximum %a, %b : tensor<f32>
    %position = stablehlo.select %wins, %i, %j : tensor<i1>, tensor<i32>
    stablehlo.return %value, %position : tensor<f32>, tensor<i32>
  }
  check.expect_eq_const %best#1, dense<1> : tensor<i32>
  return
}

func.func @windows() {
  %x = stablehlo.constant dense<[1, 5, 5, 2]> : tensor<4xi32>
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %suffixes = "stablehlo.reduce_window"(%x, %zero) <{window_dimensions = array<i64: 4>, padding = dense<[[0, 3]]> : tensor<1x2xi64>}> ({
  ^bb0(%a: tensor<i32>, %b: tensor<i32>):
    %sum = stablehlo.add %a, %b : tensor<i32>
    stablehlo.return %sum : tensor<i32>
  }) : (tensor<4xi32>, tensor<i32>) -> tensor<4xi32>
  check.expect_eq_const %suffixes, dense<[13, 12, 7, 2]> : tensor<4xi32>

  %source = stablehlo.constant dense<[1, 10, 100, 1000]> : tensor<4xi32>
  %routed = "stablehlo.select_and_scatter"(%x, %source, %zero) ({
  ^bb0(%a: tensor<i32>, %b: tensor<i32>):
    %keeps = stablehlo.compare GE, %a, %b : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %keeps : tensor<i1>
  }, {
  ^bb0(%a: tensor<i32>, %b: tensor<i32>):
    %sum = stablehlo.add %a, %b : tensor<i32>
    stablehlo.return %sum : tensor<i32>
  }) {window_dimensions = array<i64: 2>, padding = dense<[[1, 0]]> : tensor<1x2xi64>} : (tensor<4xi32>, tensor<4xi32>, tensor<i32>) -> tensor<4xi32>
  check.expect_eq_const %routed, dense<[1, 110, 1000, 0]> : tensor<4xi32>
  return
}

func.func @sorts_are_stable() {
  %keys = stablehlo.constant dense<[2, 1, 2, 1]> : tensor<4xui8>
  %values = stablehlo.constant dense<[(0.0, 1.0), (1.0, 2.0), (2.0, 3.0), (3.0, 4.0)]> : tensor<4xcomplex<f32>>
  %sorted:2 = "stablehlo.sort"(%values, %keys) ({
  ^bb0(%u: tensor<complex<f32>>, %v: tensor<complex<f32>>, %a: tensor<ui8>, %b: tensor<ui8>):
    %less = stablehlo.compare LT, %a, %b : (tensor<ui8>, tensor<ui8>) -> tensor<i1>
    stablehlo.return %less : tensor<i1>
  }) : (tensor<4xcomplex<f32>>, tensor<4xui8>) -> (tensor<4xcomplex<f32>>, tensor<4xui8>)
  check.expect_eq_const %sorted#0, dense<[(1.0, 2.0), (3.0, 4.0), (0.0, 1.0), (2.0, 3.0)]> : tensor<4xcomplex<f32>>
  %top, %positions = chlo.top_k(%keys, k = 3) : tensor<4xui8> -> (tensor<3xui8>, tensor<3xi32>)
  check.expect_eq_const %positions, dense<[0, 2, 1]> : tensor<3xi32>
  return
}

func.func @map_sees_outer_values() {
  %x = stablehlo.constant dense<[1, 2]> : tensor<2xi32>
  %three = stablehlo.constant dense<3> : tensor<i32>
  %six = stablehlo.add %three, %three : tensor<i32>
  %y = "stablehlo.map"(%x) ({
  ^bb0(%a: tensor<i32>):
    %product = stablehlo.multiply %a, %six : tensor<i32>
    stablehlo.return %product : tensor<i32>
  }) {dimensions = array<i64: 0>} : (tensor<2xi32>) -> tensor<2xi32>
  check.expect_eq_const %y, dense<[6, 12]> : tensor<2xi32>
  return
}

func.func @dilated_and_reversed_convolution() {
  %x = stablehlo.constant dense<[[[1.0, 2.0, 3.0], [1.0, 1.0, 1.0]]]> : tensor<1x2x3xf32>
  %w = stablehlo.constant dense<[[[10.0, 1.0]], [[5.0, 7.0]]]> : tensor<2x1x2xf32>
  %y = stablehlo.convolution(%x, %w) dim_numbers = [b, f, 0]x[o, i, 0]->[b, 0, f],
      window = {pad = [[1, 0]], lhs_dilate = [2], reverse = [true]}
      {feature_group_count = 2 : i64, batch_group_count = 1 : i64} : (tensor<1x2x3xf32>, tensor<2x1x2xf32>) -> tensor<1x5x2xf32>
  check.expect_eq_const %y, dense<[[[10.0, 5.0], [1.0, 7.0], [20.0, 5.0], [2.0, 7.0], [30.0, 5.0]]]> : tensor<1x5x2xf32>
  return
}
