PYTHON ?= python3
BIN := .venv/bin
PYTEST_ARGS ?=
# Many containers set it, and then every rank compiles the checkout's modules anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test test-all lint zookeeper clean

# Cluster scikit-learn's digits on ten ranks, one cluster each.
run: .venv/installed out/digits.npy
	$(BIN)/mpirun -n 10 $(BIN)/peermeans fit out/digits.npy -o out/digits.clusters.h5

test: .venv/installed zookeeper
	$(BIN)/pytest $(PYTEST_ARGS)

# With the long variants of the fault suite.
test-all: .venv/installed zookeeper
	$(BIN)/pytest -m "" $(PYTEST_ARGS)

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Where it cannot be installed, the tests that need it are skipped and say how to get it.
zookeeper:
	-@if [ ! -e /usr/share/java/zookeeper.jar ] && [ "$$(id -u)" = 0 ] && command -v apt-get >/dev/null; then \
		apt-get update -qq && \
		DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends zookeeper iproute2; \
	fi

clean:
	rm -rf .venv out dist .*_cache

.venv/installed: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable ".[dev]"
	touch $@

out/digits.npy: | .venv/installed
	mkdir -p out
	$(BIN)/python -c "import numpy, sklearn.datasets as d; numpy.save('$@', d.load_digits().data)"
