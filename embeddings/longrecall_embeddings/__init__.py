"""Local text embeddings: any sentence-transformers model, served by ONNX Runtime or torch."""

from longrecall_embeddings.cores import usable_cores
from longrecall_embeddings.encoder import Encoder, ModelCard, ModelError, Vectors
from longrecall_embeddings.loading import load_encoder
from longrecall_embeddings.splitting import split

__all__ = ["Encoder", "ModelCard", "ModelError", "Vectors", "load_encoder", "split", "usable_cores"]
