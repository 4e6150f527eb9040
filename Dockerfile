FROM python:3.12-slim AS base
# Kernels are compiled for any processor of this architecture, since the image will not run where it was built.
ENV PATH=/opt/cladecast/bin:$PATH \
    NUMBA_CPU_NAME=generic

FROM base AS build
# mappy comes as source.
RUN apt-get update && apt-get install --yes --no-install-recommends gcc libc6-dev zlib1g-dev
WORKDIR /source
COPY pyproject.toml README.md LICENSE ./
COPY service service
RUN python -m venv --without-pip /opt/cladecast \
    && pip --python /opt/cladecast/bin/python install --no-cache-dir .
RUN ["cladecast", "precompile"]

FROM base
RUN install --directory --owner 10001 --group 10001 /index /store
COPY --from=build /opt/cladecast /opt/cladecast
COPY deploy/healthcheck.py /opt/cladecast/
USER 10001:10001
EXPOSE 8080 9464 9465
HEALTHCHECK --interval=15s --timeout=10s --start-period=30s CMD ["python", "-S", "/opt/cladecast/healthcheck.py"]
ENTRYPOINT ["cladecast"]
CMD ["--help"]
