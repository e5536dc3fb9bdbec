"""Small configurations of well-known models, with random weights."""

import torch


def vision(name, *arguments, size=64, **options):
    def build():
        import torchvision

        family, _, constructor = name.rpartition(".")
        module = getattr(torchvision.models, family) if family else torchvision.models
        given = [
            argument(torchvision) if callable(argument) else argument for argument in arguments
        ]
        return getattr(module, constructor)(*given, **options), {"x": torch.randn(2, 3, size, size)}

    return build


def tokens():
    mask = torch.arange(12) < torch.tensor([[12], [7]])
    return {"input_ids": torch.randint(3, 99, (2, 12)), "attention_mask": mask.long()}


def pixels():
    return {"pixel_values": torch.randn(2, 3, 32, 32)}


def hugging_face(name, inputs=tokens, **options):
    def build():
        import transformers

        kind = getattr(transformers, name)
        return kind(kind.config_class(**options)), inputs()

    return build


LAYERS = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4}
ENCODER = LAYERS | {"vocab_size": 99, "intermediate_size": 48}
DECODER = ENCODER | {"num_key_value_heads": 2, "use_cache": False, "pad_token_id": 0}

ARCHITECTURES = {
    "resnet": vision(
        "ResNet", lambda library: library.models.resnet.BasicBlock, [1, 1, 1, 1], num_classes=10
    ),
    "squeezenet": vision("squeezenet1_1", num_classes=10),
    "mobilenet-v3": vision("mobilenet_v3_small", num_classes=10, width_mult=0.5),
    "shufflenet": vision("ShuffleNetV2", [2, 2, 2], [8, 16, 32, 64, 64], num_classes=10),
    "densenet": vision("DenseNet", 8, (2, 2), 16, num_classes=10),
    "efficientnet": vision(
        "EfficientNet",
        lambda library: [
            library.models.efficientnet.FusedMBConvConfig(2, 3, 2, 16, 16, 1),
            library.models.efficientnet.MBConvConfig(4, 5, 2, 16, 24, 2),
        ],
        0.2,
    ),
    "convnext": vision(
        "ConvNeXt",
        lambda library: [
            library.models.convnext.CNBlockConfig(*stage) for stage in [(16, 32, 1), (32, None, 1)]
        ],
        layer_scale=1.0,
    ),
    "vit": vision("VisionTransformer", 64, 16, 2, 4, 32, 48),
    "swin": vision("SwinTransformer", [4, 4], 16, [2, 2], [2, 4], [5, 5]),
    "bert": hugging_face("BertModel", **ENCODER),
    "roberta": hugging_face("RobertaModel", **ENCODER),
    "deberta": hugging_face(
        "DebertaV2Model", **ENCODER, relative_attention=True, pos_att_type=["p2c", "c2p"]
    ),
    "gpt2": hugging_face("GPT2LMHeadModel", **LAYERS, vocab_size=99, use_cache=False),
    "llama": hugging_face("LlamaForCausalLM", **DECODER),
    "gemma2": hugging_face("Gemma2ForCausalLM", **DECODER, head_dim=8, sliding_window=4),
    "bloom": hugging_face("BloomForCausalLM", **LAYERS, vocab_size=99, use_cache=False),
    "t5": hugging_face("T5EncoderModel", **LAYERS, vocab_size=99, d_kv=8, d_ff=48),
    "clip": hugging_face(
        "CLIPVisionModel", pixels, **LAYERS, intermediate_size=48, image_size=32, patch_size=8
    ),
    "segformer": hugging_face(
        "SegformerForSemanticSegmentation",
        pixels,
        num_encoder_blocks=2,
        depths=[1, 1],
        hidden_sizes=[8, 16],
        sr_ratios=[2, 1],
        decoder_hidden_size=16,
    ),
    "wav2vec2": hugging_face(
        "Wav2Vec2Model",
        lambda: {"input_values": torch.randn(2, 400)},
        **ENCODER,
        conv_dim=(8, 8),
        conv_stride=(5, 2),
        conv_kernel=(10, 3),
        num_conv_pos_embeddings=8,
        num_conv_pos_embedding_groups=2,
    ),
}


@torch.no_grad()
def build(name):
    """A model and its inputs. No weight is left at zero or one, where it would hide a mistake."""
    torch.manual_seed(0)
    model, inputs = ARCHITECTURES[name]()
    for weight in model.parameters():
        if weight.dim() > 1:
            weight.normal_(0, weight[0].numel() ** -0.5)
        else:
            weight.add_(torch.randn_like(weight), alpha=0.1)
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.running_mean.normal_(0, 0.1)
            layer.running_var.uniform_(0.3, 0.7)
    return model.eval(), inputs
