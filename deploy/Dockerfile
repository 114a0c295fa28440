# Build from the repository's root: docker build -f deploy/Dockerfile .
FROM python:3.11-slim-bookworm AS build
ENV PIP_NO_CACHE_DIR=1 PATH=/opt/venv/bin:$PATH XDG_CACHE_HOME=/opt/cache
# pip's default torch for Linux brings several GB of CUDA.
# An old pip rejects wheels on PyTorch's index, over how their names are spelled.
RUN python -m venv /opt/venv \
    && pip install --upgrade pip \
    && pip install torch==2.13.0 --index-url https://download.pytorch.org/whl/cpu
COPY . /source
RUN pip install '/source[postgres]'
ARG MODEL=sentence-transformers/all-MiniLM-L6-v2
# The converted model and the fact classifiers are cached here, since a container cannot write there.
RUN python -c 'import sys; \
from longrecall.facts.model_cache import fact_model_for; \
from longrecall_embeddings import load_encoder; \
fact_model_for(load_encoder(sys.argv[1], "onnx"))' "$MODEL" \
    && chmod -R a+rX /opt/cache/longrecall

FROM python:3.11-slim-bookworm
RUN useradd --uid 10001 longrecall && install -d -o longrecall -m 700 /data
COPY --from=build /opt/venv /opt/venv
COPY --from=build /opt/cache/longrecall /opt/cache/longrecall
ARG MODEL=sentence-transformers/all-MiniLM-L6-v2
ENV PATH=/opt/venv/bin:$PATH \
    XDG_CACHE_HOME=/opt/cache \
    LONGRECALL_MODEL=$MODEL \
    LONGRECALL_DATA=/data \
    LONGRECALL_HOST=0.0.0.0
USER 10001
EXPOSE 8765
HEALTHCHECK --interval=10s --start-period=60s \
    CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8765/readyz')"]
ENTRYPOINT ["longrecall"]
CMD ["serve"]
