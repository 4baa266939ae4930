# From the repository's root:  docker build -f cluster/Dockerfile -t YOUR_REGISTRY/negotiation:0.1.0 .
# One image for CPU and GPU nodes. The base has CUDA and the vLLM that this Ray was built for.
FROM rayproject/ray-llm:2.61.0-py312-cu130

ENV RAY_USAGE_STATS_ENABLED=0 RAY_AUTH_MODE=token VLLM_NO_USAGE_STATS=1 HF_HUB_DISABLE_TELEMETRY=1

COPY --chown=ray:users . /home/ray/negotiation
WORKDIR /home/ray/negotiation
RUN pip install --no-cache-dir ".[vllm]"
