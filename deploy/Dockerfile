# From the repository's root: docker build -f deploy/Dockerfile -t mixable .
FROM python:3.15-slim-bookworm AS build
RUN pip install --no-cache-dir uv==0.14.1
ENV UV_PROJECT_ENVIRONMENT=/opt/mixable UV_COMPILE_BYTECODE=1 UV_PYTHON_DOWNLOADS=never
WORKDIR /source
COPY pyproject.toml uv.lock README.md LICENSE ./
RUN uv sync --frozen --no-dev --no-install-project
COPY framework framework
COPY plugins plugins
RUN uv sync --frozen --no-dev --no-editable

FROM python:3.15-slim-bookworm
RUN useradd --uid 10001 --user-group --home-dir /var/lib/mixable mixable \
    && install -d -o mixable -g mixable /var/lib/mixable /var/cache/mixable
COPY --from=build /opt/mixable /opt/mixable
ENV PATH=/opt/mixable/bin:$PATH \
    XDG_CACHE_HOME=/var/cache/mixable \
    NUMBA_CACHE_DIR=/var/cache/mixable/numba \
    MPLCONFIGDIR=/var/cache/mixable/matplotlib \
    OPENBLAS_NUM_THREADS=1 \
    MIXABLE_HTTP_HOST=0.0.0.0 \
    MIXABLE_HTTP_PORT=9464
USER 10001:10001
WORKDIR /var/lib/mixable
EXPOSE 9464
HEALTHCHECK --timeout=10s --start-period=1m \
    CMD ["python", "-c", "import os, urllib.request as u; u.urlopen(f\"http://127.0.0.1:{os.environ['MIXABLE_HTTP_PORT']}/healthz\")"]
ENTRYPOINT ["mixable"]
CMD ["run", "/etc/mixable/mixable.toml"]
