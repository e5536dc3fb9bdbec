"""Trains a small convolutional network to read 8x8 handwritten digits.

It rewrites the files beside it: digits.onnx, and one held-out image as sample.npy and sample.txt.
It needs the packages in scripts/requirements/models.txt.

The images are scikit-learn's copy of "Optical Recognition of Handwritten Digits", by E. Alpaydin
and C. Kaynak (UCI Machine Learning Repository, CC BY 4.0).
"""

from pathlib import Path

import numpy as np
import onnx
import torch
from sklearn.datasets import load_digits
from torch import Tensor, nn

HERE = Path(__file__).parent
HELD_OUT = 360
EPOCHS = 30
BATCH = 64
SHADES = " .:+#"


class Reader(nn.Module):
    """Takes images with ink from 0 to 1, and gives each one's digit and confidence."""

    def __init__(self) -> None:
        super().__init__()
        self.scores = nn.Sequential(
            nn.Conv2d(1, 16, 3, padding=1),
            nn.BatchNorm2d(16),
            nn.ReLU(),
            nn.Conv2d(16, 32, 3, padding=1),
            nn.BatchNorm2d(32),
            nn.ReLU(),
            nn.MaxPool2d(2),
            nn.Flatten(),
            nn.Linear(32 * 4 * 4, 10),
        )

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor]:
        probabilities = self.scores(image).softmax(1)
        return probabilities.argmax(1), probabilities.amax(1)


def train(images: Tensor, labels: Tensor) -> Reader:
    reader = Reader()
    optimizer = torch.optim.AdamW(reader.parameters(), lr=2e-3)
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(images)).split(BATCH):
            optimizer.zero_grad()
            nn.functional.cross_entropy(reader.scores(images[batch]), labels[batch]).backward()
            optimizer.step()
    reader.eval()
    return reader


def export(reader: Reader, images: Tensor) -> None:
    model = torch.onnx.export(
        reader,
        (images,),
        input_names=["image"],
        output_names=["digit", "confidence"],
        dynamic_shapes=[{0: "batch"}],
        verbose=False,
    ).model_proto
    # The exporter records stack traces, with the paths of the machine that it ran on.
    for node in model.graph.node:
        node.ClearField("metadata_props")
    onnx.save(model, HERE / "digits.onnx")


def save_sample(image: Tensor) -> None:
    np.save(HERE / "sample.npy", image[None].numpy())
    levels = (image[0] * (len(SHADES) - 1)).round().int().tolist()
    lines = ["".join(2 * SHADES[level] for level in row).rstrip() for row in levels]
    (HERE / "sample.txt").write_text("\n".join(lines) + "\n")


def main() -> None:
    torch.manual_seed(0)
    digits = load_digits()
    images = torch.tensor(digits.images[:, None] / 16, dtype=torch.float32)
    labels = torch.tensor(digits.target)
    reader = train(images[:-HELD_OUT], labels[:-HELD_OUT])

    images, labels = images[-HELD_OUT:], labels[-HELD_OUT:]
    print(f"{(reader(images)[0] == labels).sum()} of {HELD_OUT} held-out images are read right")
    export(reader, images)
    save_sample(images[labels == 3][0])


if __name__ == "__main__":
    main()
