# Every target sets up what it needs, in a virtual environment of its own.

PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check
NLPCLI ?= $(BIN)/nlpcli
NLPCLI_PEERS ?= $(abspath build/peers)
SOURCES := $(wildcard nlpcli/*.py nlpcli/*/*.py nlpcli/*/*/*.py nlpcli/*/*.html nlpcli/bundled/* man/*)
TESTED := $(filter-out build dist nlpcli% setup.py $(VENV),$(wildcard *))
SIMD_KERNELS := $(shell grep -l 'nlpcli: simd' nlpcli/*/kernels/*.py)
# The transformer's kernels are tested through attention, and the MinHash kernel through dedup.
WITH_SIMD_KERNELS := tests/attention tests/test_dedup.py \
	$(wildcard $(sort $(patsubst nlpcli/%/kernels/,tests/%,$(dir $(SIMD_KERNELS)))))

export NLPCLI_PEERS
.DELETE_ON_ERROR:
.PHONY: help demo test test-optimized lint install-check reference man bench models clean

help:
	@echo 'make demo       chain the commands over sample_data/'
	@echo 'make test       run all the tests, on kernels that check their bounds'
	@echo 'make test-optimized  test the vectorized kernels as they are shipped'
	@echo 'make lint       ruff on all code, mypy on the source'
	@echo 'make install-check  run the demo from a wheel, outside the checkout'
	@echo 'make reference  test the neural extra, and compare with transformers (fetches torch and models)'
	@echo 'make man        write man/ from the commands'
	@echo 'make bench      time nlpcli and its peers (needs NLPCLI_DATA)'
	@echo 'make models     train the bundled models (needs NLPCLI_DATA)'

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/compiler: | $(BIN)/python
	$(PIP) 'Cython>=3.3' 'setuptools>=84'
	touch $@

# The kernels are compiled once, in build/, for the checkout, this environment and the wheel.
# An editable install would compile them again.
$(VENV)/installed: pyproject.toml setup.py $(SOURCES) | $(VENV)/compiler
	$(BIN)/python setup.py --quiet build_ext --inplace
	$(PIP) --no-build-isolation .
	touch $@

$(VENV)/tools: requirements-dev.txt | $(BIN)/python
	$(PIP) --requirement requirements-dev.txt
	touch $@

demo: $(VENV)/installed
	@PATH="$(BIN):$$PATH" sh sample_data/demo.sh

# The compiler reorders sums, in the SIMD kernels, only when it optimizes.
test-optimized: $(VENV)/installed $(VENV)/tools
	$(BIN)/pytest --quiet --numprocesses auto --ignore-glob '*/test_commands.py' $(WITH_SIMD_KERNELS)

# A copy of the checkout, so that these kernels never take the place of the fast ones.
build/checkout/built: pyproject.toml setup.py $(SOURCES) | $(VENV)/compiler
	rm -rf $(@D)/nlpcli
	mkdir -p $(@D)
	tar cf - --exclude='*.so' nlpcli setup.py | tar xf - -C $(@D)
	cd $(@D) && NLPCLI_CHECKED=1 $(BIN)/python setup.py --quiet build_ext --inplace
	touch $@

# A kernel that cannot raise an error only prints it, which must fail its test too.
test: build/checkout/built $(VENV)/installed $(VENV)/tools
	cd build/checkout && rm -rf $(TESTED)
	cp -pR $(TESTED) build/checkout
	cd build/checkout && PYTHONPATH="$$PWD" $(BIN)/pytest --quiet --numprocesses auto \
		-W error::pytest.PytestUnraisableExceptionWarning

lint: $(VENV)/installed $(VENV)/tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

dist/built: $(VENV)/installed | $(VENV)/tools
	rm -rf dist
	$(BIN)/python -m build --quiet --no-isolation --sdist --wheel
	touch $@

install-check: dist/built
	$(PYTHON) -m venv --clear build/installed
	build/installed/bin/python -m pip install --quiet --disable-pip-version-check --no-compile dist/*.whl
	test -s build/installed/share/man/man1/nlpcli-tokenize.1
	cd / && PATH="$(CURDIR)/build/installed/bin:$$PATH" sh "$(CURDIR)/sample_data/demo.sh" >/dev/null

# transformers brings the older of the two tokenizers APIs, so this environment tests that one too.
# uv unpacks torch's gigabytes several times faster than pip.
reference: install-check
	$(BIN)/uv pip install --quiet --python build/installed/bin/python \
		"$$(echo dist/*.whl)[neural]" --requirements requirements-dev.txt
	OMP_NUM_THREADS=1 HF_HUB_ETAG_TIMEOUT=3600 build/installed/bin/pytest --quiet --numprocesses auto -m reference
	build/installed/bin/pytest --quiet tests/text/test_subwords.py

man: $(VENV)/installed
	$(BIN)/python -m tools.man_pages

bench: $(VENV)/installed
	$(PIP) --no-build-isolation '.[cluster,neural]'
	sh benchmarks/install_peers.sh
	$(BIN)/python -m benchmarks.harness --update docs/benchmarks.md

# Each model has its rule in nlpcli/bundled/.
models: $(VENV)/installed
	test -d "$(NLPCLI_DATA)"
	$(MAKE) --always-make $(wildcard nlpcli/bundled/*.nlp)

clean:
	rm -rf $(VENV) build dist nlpcli.egg-info
	find nlpcli -name '*.so' -delete

include $(wildcard nlpcli/bundled/*.mk)
