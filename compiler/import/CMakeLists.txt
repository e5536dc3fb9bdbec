tensmith_mlir_library(tensmith_import
  SOURCES
    Import.cpp
    linalg/read/IreeDialects.cpp
    linalg/read/IreeShaders.cpp
    linalg/read/Lower.cpp
    linalg/read/Parse.cpp
    linalg/read/ReadUpstream.cpp
    linalg/rules/ArithRules.cpp
    linalg/rules/DispatchRules.cpp
    linalg/rules/GenericRule.cpp
    linalg/rules/ScfRules.cpp
    linalg/rules/TensorRules.cpp
    linalg/rules/TosaRules.cpp
    onnx/AttentionRules.cpp
    onnx/AxisChoice.cpp
    onnx/CastRules.cpp
    onnx/ControlFlowRules.cpp
    onnx/DataType.cpp
    onnx/DetectionRules.cpp
    onnx/ElementwiseRules.cpp
    onnx/Form.cpp
    onnx/ImportOnnx.cpp
    onnx/Importer.cpp
    onnx/IndexingRules.cpp
    onnx/LinearRules.cpp
    onnx/Loop.cpp
    onnx/LossRules.cpp
    onnx/Model.cpp
    onnx/NgramRules.cpp
    onnx/Node.cpp
    onnx/NormalizationRules.cpp
    onnx/Number.cpp
    onnx/QuantizationRules.cpp
    onnx/RandomRules.cpp
    onnx/RecurrentRules.cpp
    onnx/ReductionRules.cpp
    onnx/ResizeRules.cpp
    onnx/Rules.cpp
    onnx/SequenceRules.cpp
    onnx/ShapeRules.cpp
    onnx/SignalRules.cpp
    onnx/SliceRules.cpp
    onnx/SortNodes.cpp
    onnx/SourceRules.cpp
    onnx/StatefulLayerRules.cpp
    onnx/Value.cpp
    onnx/Weights.cpp
    onnx/WindowRules.cpp
    onnx/contrib/ActivationRules.cpp
    onnx/contrib/AttentionRules.cpp
    onnx/contrib/BlockQuantizedRules.cpp
    onnx/contrib/FusedRules.cpp
    onnx/contrib/GroupQueryAttentionRules.cpp
    onnx/contrib/IntegerProductRules.cpp
    onnx/contrib/NormalizationRules.cpp
    onnx/contrib/Operands.cpp
    onnx/contrib/QuantizedRules.cpp
    onnx/contrib/Rules.cpp
    program/CheckRules.cpp
    program/ComplexMath.cpp
    program/ControlFlow.cpp
    program/ExternalCall.cpp
    program/Fourier.cpp
    program/Globals.cpp
    program/ImportProgram.cpp
    program/Importer.cpp
    program/NamedParameter.cpp
    program/Node.cpp
    program/Number.cpp
    program/Program.cpp
    program/Rules.cpp
    program/RunTimeCheck.cpp
    program/ScalarRegion.cpp
    program/Value.cpp
    stablehlo/read/AttributeParser.cpp
    stablehlo/read/BytecodeTables.cpp
    stablehlo/read/Properties.cpp
    stablehlo/read/ReadBytecode.cpp
    stablehlo/read/ReadText.cpp
    stablehlo/read/Scanner.cpp
    stablehlo/rules/ContractionRules.cpp
    stablehlo/rules/ControlFlowRules.cpp
    stablehlo/rules/ElementwiseRules.cpp
    stablehlo/rules/IndexingRules.cpp
    stablehlo/rules/LinearAlgebraRules.cpp
    stablehlo/rules/NormalizationRules.cpp
    stablehlo/rules/RandomRules.cpp
    stablehlo/rules/ReductionRules.cpp
    stablehlo/rules/ShapeRules.cpp
    stablehlo/rules/SlidingWindow.cpp
    stablehlo/rules/SortRules.cpp
    stablehlo/rules/TensorFlowRules.cpp
    tflite/BinaryRules.cpp
    tflite/Constants.cpp
    tflite/ControlFlowRules.cpp
    tflite/DetectionRules.cpp
    tflite/ExactActivations.cpp
    tflite/ImportTflite.cpp
    tflite/Importer.cpp
    tflite/IndexingRules.cpp
    tflite/IntegerLstm.cpp
    tflite/Model.cpp
    tflite/Node.cpp
    tflite/NormalizationRules.cpp
    tflite/OpNames.cpp
    tflite/ProductRules.cpp
    tflite/Quantized.cpp
    tflite/RandomRules.cpp
    tflite/RecurrentRules.cpp
    tflite/ReductionRules.cpp
    tflite/Rules.cpp
    tflite/ShapeRules.cpp
    tflite/SourceRules.cpp
    tflite/Table.cpp
    tflite/UnaryRules.cpp
    tflite/Variables.cpp
    tflite/WindowRules.cpp
  LIBRARIES tensmith_files tensmith_ops tensmith_runtime
)

tensmith_unit_test(onnx_rules_test SOURCES onnx/RulesTest.cpp LIBRARIES tensmith_import)
set_source_files_properties(onnx/RulesTest.cpp PROPERTIES
  COMPILE_DEFINITIONS ONNX_MANUAL="${PROJECT_SOURCE_DIR}/docs/onnx.md")
if(TARGET onnx_rules_test)
  add_custom_target(onnx-manual COMMAND onnx_rules_test --update)
endif()

tensmith_unit_test(contrib_rules_test
  SOURCES onnx/contrib/RulesTest.cpp LIBRARIES tensmith_import)
set_source_files_properties(onnx/contrib/RulesTest.cpp PROPERTIES
  COMPILE_DEFINITIONS MANUAL="${PROJECT_SOURCE_DIR}/docs/onnx-runtime-ops.md")

tensmith_unit_test(program_rules_test
  SOURCES program/RulesTest.cpp LIBRARIES tensmith_import)
set_source_files_properties(program/RulesTest.cpp PROPERTIES
  COMPILE_DEFINITIONS MANUAL_FOLDER="${PROJECT_SOURCE_DIR}/docs/")

tensmith_unit_test(tflite_rules_test SOURCES tflite/RulesTest.cpp LIBRARIES tensmith_import)
set_source_files_properties(tflite/RulesTest.cpp PROPERTIES
  COMPILE_DEFINITIONS TFLITE_MANUAL="${PROJECT_SOURCE_DIR}/docs/tflite.md")

tensmith_unit_test(read_bytecode_test
  SOURCES stablehlo/read/ReadBytecodeTest.cpp LIBRARIES tensmith_import)
