ARG BASE=python:3.13-slim

FROM ${BASE} AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore
WORKDIR /src
# The environment has no pip of its own, so that none is shipped in it.
RUN python -m venv --without-pip /opt/warren
COPY requirements.txt .
RUN pip --python /opt/warren/bin/python install --no-deps --only-binary :all: --requirement requirements.txt
COPY pyproject.toml README.md LICENSE ./
COPY operator operator
# The wheel carries the examples that `warren demo` plays.
COPY examples examples
RUN pip wheel --no-deps --wheel-dir dist . \
 && pip --python /opt/warren/bin/python install --no-deps dist/*.whl \
 && pip --python /opt/warren/bin/python check \
 && rm -r /opt/warren/lib/python*/site-packages/warren/sandbox /opt/warren/lib/python*/site-packages/warren/dashboard

FROM ${BASE}
# Python looks up the user's home directory when it searches for a kubeconfig.
RUN echo 'warren:x:65532:65532::/nonexistent:/usr/sbin/nologin' >> /etc/passwd \
 && echo 'warren:x:65532:' >> /etc/group
COPY --from=build /opt/warren /opt/warren
ENV PATH=/opt/warren/bin:$PATH PYTHONUNBUFFERED=1
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["warren"]
CMD ["run", "--listen", "0.0.0.0:8080"]
