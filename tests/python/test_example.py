import runpy

import numpy as np
import pytest

from bench.paths import ROOT


@pytest.mark.full
def test_minilm_embeds_sentences_as_pytorch_does():
    from transformers import AutoModel

    example = ROOT / "examples/python/embed_sentences.py"
    assert len([line for line in example.read_text().splitlines() if line]) <= 10
    ours = runpy.run_path(example)
    batch = ours["batch"].convert_to_tensors("pt")
    reference = AutoModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    tokens = reference(**batch).last_hidden_state.detach()
    sums = (tokens * batch["attention_mask"][..., None]).sum(1)
    np.testing.assert_allclose(ours["vectors"], sums / sums.norm(dim=1, keepdim=True), atol=1e-5)
