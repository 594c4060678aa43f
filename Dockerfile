# docker build --target service .       answers queries; has no torch
# docker build --target trainer .       trains on the CPU
# docker build --target trainer-gpu .   trains and builds indexes on an NVIDIA GPU; x86-64 only

FROM python:3.11-slim AS base
ENV PYTHONUNBUFFERED=1 PIP_NO_CACHE_DIR=1 PIP_ROOT_USER_ACTION=ignore SAGEREC_STORE=/store
# Numba keeps its compiled loops here, because the rest of the image may be read-only.
ENV NUMBA_CACHE_DIR=/tmp/numba
# Only their owner can read versions, so every image has the same user.
RUN useradd --uid 10001 --user-group --create-home sagerec && install -d -o sagerec -g sagerec /store
RUN pip install --upgrade 'pip>=26.3'
WORKDIR /opt/sagerec
COPY pyproject.toml requirements.lock ./
ENTRYPOINT ["sagerec"]

FROM base AS wheel
COPY . .
RUN pip wheel --no-deps --wheel-dir dist .

FROM base AS trainer
ARG EXTRAS=postgres,s3
# The usual build of torch brings gigabytes of CUDA libraries.
RUN pip install --constraint requirements.lock --no-deps --index-url https://download.pytorch.org/whl/cpu torch
RUN pip install --constraint requirements.lock --only-deps ".[$EXTRAS]"
RUN --mount=from=wheel,source=/opt/sagerec/dist,target=/dist pip install --no-deps /dist/*.whl
USER 10001:10001
CMD ["train", "/data"]

# torch and faiss-gpu bring their own CUDA libraries, and the container runtime brings the driver.
FROM base AS trainer-gpu
ARG EXTRAS=postgres,s3
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
RUN pip install --constraint requirements.lock --only-deps ".[$EXTRAS]" \
 && pip uninstall --yes faiss-cpu \
 && pip install --constraint requirements.lock --group gpu
RUN --mount=from=wheel,source=/opt/sagerec/dist,target=/dist pip install --no-deps /dist/*.whl
USER 10001:10001
CMD ["train", "/data"]

FROM base AS service
RUN pip install --constraint requirements.lock --group serve --group replicas
RUN --mount=from=wheel,source=/opt/sagerec/dist,target=/dist pip install --no-deps /dist/*.whl
USER 10001:10001
ENV SAGEREC_HOST=0.0.0.0 SAGEREC_PORT=8000
EXPOSE 8000
HEALTHCHECK --interval=15s --timeout=5s --start-period=30s \
  CMD python -c "import http.client as h; c = h.HTTPConnection('127.0.0.1', $SAGEREC_PORT); c.request('GET', '/healthz'); exit(c.getresponse().status != 200)"
CMD ["serve"]
