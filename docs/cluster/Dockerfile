# Not run by the project's tests. From a clone: docker build -f docs/cluster/Dockerfile -t qsweep:0.2.0 .
FROM python:3.12-slim
# KubeRay's health checks call wget.
RUN apt-get update && apt-get install -y --no-install-recommends wget && rm -rf /var/lib/apt/lists/*
COPY pyproject.toml README.md /qsweep/
COPY analysis /qsweep/analysis
COPY gpu_core /qsweep/gpu_core
COPY sweeps /qsweep/sweeps
# The driver comes from the host. Use cuda12 where it is older than CUDA 13.
RUN pip install --no-cache-dir '/qsweep[cuda13]' 'ray[tune,default]==2.61.0'
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility RAY_USAGE_STATS_ENABLED=0
