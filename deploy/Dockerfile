# One image for the Flex Template's launcher and for Dataflow's workers. From the repository's root:
#   docker build --platform linux/amd64 -f deploy/Dockerfile -t IMAGE .
ARG BEAM_VERSION=2.79.0
# The workers' Python. A machine that submits jobs for this image needs the same minor version.
ARG PYTHON_VERSION=3.14

# Only the launcher's program is taken from this image, so its Python does not matter.
FROM gcr.io/dataflow-templates-base/python314-template-launcher-base:latest AS launcher

# Workers start through this image's entry point, so it stays as it is.
FROM apache/beam_python${PYTHON_VERSION}_sdk:${BEAM_VERSION}
ARG BEAM_VERSION

COPY --from=launcher /opt/google/dataflow/python_template_launcher /opt/google/dataflow/python_template_launcher

COPY pyproject.toml README.md /src/
COPY threadshift /src/threadshift
COPY transforms /src/transforms
COPY pipelines /src/pipelines
RUN pip install --no-cache-dir "/src[dataflow]" "apache-beam==${BEAM_VERSION}" && rm -r /src

COPY deploy/launch.py /template/launch.py
ENV FLEX_TEMPLATE_PYTHON_PY_FILE=/template/launch.py
