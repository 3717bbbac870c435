FROM python:3.11-slim-bookworm AS build
# A compiler, for any parser that has no wheel for this processor.
RUN apt-get update && apt-get install -y --no-install-recommends build-essential
COPY . /src
RUN python -m venv /opt/luduan && /opt/luduan/bin/pip install --no-cache-dir "/src[model,s3]"

FROM python:3.11-slim-bookworm
RUN apt-get update && apt-get install -y --no-install-recommends libseccomp2 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --home-dir /data --create-home --shell /usr/sbin/nologin luduan
COPY --from=build /opt/luduan /opt/luduan
ENV PATH=/opt/luduan/bin:$PATH LUDUAN_HOME=/data TMPDIR=/var/tmp
USER 10001:10001
WORKDIR /data
ENTRYPOINT ["luduan"]
CMD ["--help"]
