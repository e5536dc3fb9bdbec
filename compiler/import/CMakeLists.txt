tensmith_mlir_library(tensmith_import
  SOURCES
    Import.cpp
    MappedFile.cpp
    onnx/AttentionRules.cpp
    onnx/ControlFlowRules.cpp
    onnx/ElementwiseRules.cpp
    onnx/ImportOnnx.cpp
    onnx/Importer.cpp
    onnx/IndexingRules.cpp
    onnx/LinearRules.cpp
    onnx/Model.cpp
    onnx/Node.cpp
    onnx/NormalizationRules.cpp
    onnx/Number.cpp
    onnx/QuantizationRules.cpp
    onnx/RecurrentRules.cpp
    onnx/ReductionRules.cpp
    onnx/ResizeRules.cpp
    onnx/Rules.cpp
    onnx/SequenceRules.cpp
    onnx/ShapeRules.cpp
    onnx/SortNodes.cpp
    onnx/SourceRules.cpp
    onnx/Value.cpp
    onnx/Weights.cpp
    onnx/WindowRules.cpp
  LIBRARIES tensmith_ops
)

tensmith_unit_test(onnx_rules_test SOURCES onnx/RulesTest.cpp LIBRARIES tensmith_import)
set_source_files_properties(onnx/RulesTest.cpp PROPERTIES
  COMPILE_DEFINITIONS ONNX_MANUAL="${PROJECT_SOURCE_DIR}/docs/onnx.md")
