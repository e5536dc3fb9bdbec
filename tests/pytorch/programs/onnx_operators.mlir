// An ONNX model as IREE's importer writes it.
module {
  util.global private @w = #stream.parameter.named<"model"::"w"> : tensor<4xf32>
  func.func @graph(%arg0: !torch.vtensor<[?,4],f32>, %arg1: !torch.vtensor<[],i1>) -> !torch.vtensor<[4,?],f32> attributes {torch.onnx_meta.ir_version = 8 : si64, torch.onnx_meta.opset_version = 17 : si64, torch.onnx_meta.opset_versions = {com.microsoft = 1 : si64}, torch.onnx_meta.producer_name = ""} {
    %w = util.global.load @w : tensor<4xf32>
    %0 = torch_c.from_builtin_tensor %w : tensor<4xf32> -> !torch.vtensor<[4],f32>
    %1 = torch.operator "onnx.Constant"() {torch.onnx.value = dense<5.000000e-01> : tensor<f32>} : () -> !torch.vtensor<[],f32>
    %none = torch.constant.none
    %2 = torch.operator "onnx.Mul"(%arg0, %0) : (!torch.vtensor<[?,4],f32>, !torch.vtensor<[4],f32>) -> !torch.vtensor<*,f32>
    %3 = torch.operator "onnx.Clip"(%2, %none, %1) : (!torch.vtensor<*,f32>, !torch.none, !torch.vtensor<[],f32>) -> !torch.vtensor<[?,4],f32>
    %4 = torch.operator "onnx.If"(%arg1) : (!torch.vtensor<[],i1>) -> !torch.vtensor<[?,4],f32> {
      %6 = torch.operator "onnx.QuickGelu"(%3) {torch.onnx.alpha = 2.000000e+00 : f32} : (!torch.vtensor<[?,4],f32>) -> !torch.vtensor<[?,4],f32>
      torch.operator_terminator %6 : !torch.vtensor<[?,4],f32>
    }, {
      %6 = torch.operator "onnx.Shape"(%3) : (!torch.vtensor<[?,4],f32>) -> !torch.vtensor<[2],si64>
      %7 = torch.operator "onnx.ConstantOfShape"(%6) {torch.onnx.value = dense<7.000000e+00> : tensor<1xf32>} : (!torch.vtensor<[2],si64>) -> !torch.vtensor<[?,4],f32>
      torch.operator_terminator %7 : !torch.vtensor<[?,4],f32>
    }
    %5 = call @swap(%4) : (!torch.vtensor<[?,4],f32>) -> !torch.vtensor<[4,?],f32>
    return %5 : !torch.vtensor<[4,?],f32>
  }
  func.func private @swap(%arg0: !torch.vtensor<[?,4],f32>) -> !torch.vtensor<[4,?],f32> attributes {torch.onnx_meta.opset_version = 17 : si64} {
    %0 = torch.operator "onnx.Transpose"(%arg0) {torch.onnx.perm = [1 : si64, 0 : si64]} : (!torch.vtensor<[?,4],f32>) -> !torch.vtensor<[4,?],f32>
    return %0 : !torch.vtensor<[4,?],f32>
  }
}
