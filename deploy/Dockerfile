# Build from the repository's root: docker build -f deploy/Dockerfile .
FROM python:3.11-slim-bookworm
ENV PIP_NO_CACHE_DIR=1 PATH=/opt/venv/bin:$PATH XDG_CACHE_HOME=/opt/cache
RUN useradd --uid 10001 longrecall && install -d -o longrecall -m 700 /data

# pip's default torch for Linux brings several GB of CUDA.
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
# An old pip rejects wheels on PyTorch's index, over how their names are spelled.
RUN python -m venv /opt/venv \
    && pip install --upgrade pip \
    && pip install torch==2.13.0 --index-url "$TORCH_INDEX"

COPY . /source
RUN pip install '/source[postgres]'

ARG MODEL=sentence-transformers/all-MiniLM-L6-v2
# The converted model and the fact classifiers are cached here, since a container cannot write there.
RUN python -c 'import sys; \
from longrecall.facts.model_cache import fact_model_for; \
from longrecall_embeddings import load_encoder; \
fact_model_for(load_encoder(sys.argv[1], "onnx"))' "$MODEL" \
    && rm -rf /opt/cache/huggingface \
    && chmod -R a+rX /opt/cache/longrecall

ENV LONGRECALL_MODEL=$MODEL LONGRECALL_DATA=/data LONGRECALL_HOST=0.0.0.0
USER 10001
EXPOSE 8765
HEALTHCHECK --interval=10s --start-period=60s \
    CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8765/readyz')"]
ENTRYPOINT ["longrecall"]
CMD ["serve"]
