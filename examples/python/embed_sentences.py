import numpy as np
import tensmith
from huggingface_hub import hf_hub_download
from transformers import AutoTokenizer

model = tensmith.compile(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
tokenizer = AutoTokenizer.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
batch = tokenizer(["A cat sleeps.", "The kitten is napping.", "Stocks fell today."], padding=True)
vectors = np.einsum("bt,btd->bd", batch["attention_mask"], model(batch))
vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
print((vectors @ vectors.T).round(2))
