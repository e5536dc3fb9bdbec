"""The node tests of the onnx package that Tensmith must refuse: what the error says, and names."""

REFUSALS = {
    "ops that are not supported:\n  ai.onnx.preview.training": "adagrad* adam* *momentum*",
    "ops that are not supported:\n  ai.onnx.ml": "ai_onnx_ml_*",
    "ops that are not supported:\n  ImageDecoder": "image_decoder_*",
    "ops that are not supported:\n  RegexFullMatch": "regex_*",
    "ops that are not supported:\n  String": "string_* strnormalizer_*",
    "has element type string": "equal_string*",
    "is not a tensor, which is not supported": """
        identity_opt identity_sequence if_opt if_seq loop13_seq loop16_seq_none
        optional_get_element_optional_* optional_get_element_sequence
        optional_has_element_empty_optional_input optional_has_element_optional_input
        optional_has_element_tensor_input sequence_* split_to_sequence_*""",
    "opset 1 is not supported": "not_?d",
}
