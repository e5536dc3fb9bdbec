// A causal attention over a projection, with a named parameter, a resource and symbolic shapes.
module @module {
  util.global private @__auto.weight = #flow.parameter.named<"model"::"weight"> : tensor<6x4xf32>
  func.func @main(%arg0: !torch.vtensor<[?,4],f32>, %arg1: !torch.vtensor<[?],i1>) -> (!torch.vtensor<[?],f32>, !torch.vtensor<[?],si64>) attributes {torch.assume_strict_symbolic_shapes} {
    %s = torch.symbolic_int "s0" {min_val = 2, max_val = 9} : !torch.int
    torch.bind_symbolic_shape %arg0, [%s], affine_map<()[s0] -> (s0, 4)> : !torch.vtensor<[?,4],f32>
    torch.bind_symbolic_shape %arg1, [%s], affine_map<()[s0] -> ((s0 * 4 + 1) floordiv 2 - 1)> : !torch.vtensor<[?],i1>
    %scale = torch.vtensor.literal(dense_resource<torch_tensor_4_torch.float32> : tensor<4xf32>) : !torch.vtensor<[4],f32>
    %__auto.weight = util.global.load @__auto.weight : tensor<6x4xf32>
    %weight = torch_c.from_builtin_tensor %__auto.weight : tensor<6x4xf32> -> !torch.vtensor<[6,4],f32>
    %none = torch.constant.none
    %true = torch.constant.bool true
    %int-1 = torch.constant.int -1
    %int0 = torch.constant.int 0
    %int1 = torch.constant.int 1
    %int2 = torch.constant.int 2
    %int4 = torch.constant.int 4
    %int9223372036854775807 = torch.constant.int 9223372036854775807
    %float0.000000e00 = torch.constant.float 0.000000e+00
    %float1.000000e-01 = torch.constant.float 1.000000e-01
    %float-Inf = torch.constant.float 0xFFF0000000000000
    %str = torch.constant.str "tanh"
    %features = torch.prim.ListConstruct %int4 : (!torch.int) -> !torch.list<int>
    %x, %mean, %inverse = torch.aten.native_layer_norm %arg0, %features, %scale, %none, %float1.000000e-01 : !torch.vtensor<[?,4],f32>, !torch.list<int>, !torch.vtensor<[4],f32>, !torch.none, !torch.float -> !torch.vtensor<[?,4],f32>, !torch.vtensor<[?,1],f32>, !torch.vtensor<[?,1],f32>
    %0 = torch.aten.linear %x, %weight, %none : !torch.vtensor<[?,4],f32>, !torch.vtensor<[6,4],f32>, !torch.none -> !torch.vtensor<[?,6],f32>
    %1 = torch.aten.split.Tensor %0, %int2, %int-1 : !torch.vtensor<[?,6],f32>, !torch.int, !torch.int -> !torch.list<vtensor>
    %2:3 = torch.prim.ListUnpack %1 : !torch.list<vtensor> -> !torch.vtensor<[?,2],f32>, !torch.vtensor<[?,2],f32>, !torch.vtensor<[?,2],f32>
    %3 = torch.aten.scaled_dot_product_attention %2#0, %2#1, %2#2, %none, %float0.000000e00, %true, %none : !torch.vtensor<[?,2],f32>, !torch.vtensor<[?,2],f32>, !torch.vtensor<[?,2],f32>, !torch.none, !torch.float, !torch.bool, !torch.none -> !torch.vtensor<[?,2],f32>
    %4 = torch.operator "torch.aten.gelu"(%3, %str) : (!torch.vtensor<[?,2],f32>, !torch.str) -> !torch.vtensor<[?,2],f32>
    %rows = torch.aten.size.int %arg0, %int0 : !torch.vtensor<[?,4],f32>, !torch.int -> !torch.int
    %count = torch.aten.mul.int %rows, %int2 : !torch.int, !torch.int -> !torch.int
    %flat = torch.prim.ListConstruct %count : (!torch.int) -> !torch.list<int>
    %5 = torch.aten.view %4, %flat : !torch.vtensor<[?,2],f32>, !torch.list<int> -> !torch.vtensor<[?],f32>
    %6 = torch.aten.slice.Tensor %5, %int0, %int1, %int9223372036854775807, %int1 : !torch.vtensor<[?],f32>, !torch.int, !torch.int, !torch.int, !torch.int -> !torch.vtensor<[?],f32>
    %7 = torch.aten.masked_fill.Scalar %6, %arg1, %float-Inf : !torch.vtensor<[?],f32>, !torch.vtensor<[?],i1>, !torch.float -> !torch.vtensor<[?],f32>
    %8 = torch.aten.arange %rows, %none, %none, %none, %none : !torch.int, !torch.none, !torch.none, !torch.none, !torch.none -> !torch.vtensor<[?],si64>
    return %7, %8 : !torch.vtensor<[?],f32>, !torch.vtensor<[?],si64>
  }
}

{-#
  dialect_resources: {
    builtin: {
      torch_tensor_4_torch.float32: "0x040000000000803F000000400000404000008040"
    }
  }
#-}
