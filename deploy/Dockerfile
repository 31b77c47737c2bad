# From the top of the checkout: docker build -f deploy/Dockerfile -t actionstream .
FROM python:3.11-slim-bookworm AS build
COPY . /source
RUN python -m venv /opt/actionstream \
    && /opt/actionstream/bin/pip install --no-cache-dir --constraint /source/constraints.txt /source

FROM python:3.11-slim-bookworm
COPY --from=build /opt/actionstream /opt/actionstream
RUN useradd --uid 10001 --create-home --home-dir /data actionstream
ENV PATH=/opt/actionstream/bin:$PATH PYTHONUNBUFFERED=1
USER 10001
WORKDIR /data
ENTRYPOINT ["actionstream"]
CMD ["--help"]
