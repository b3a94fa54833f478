PYTHON_VERSION := $(strip $(shell cat .python-version))
CHECK_VERSION := -c 'import sys; sys.exit("%d.%d" % sys.version_info[:2] != "$(PYTHON_VERSION)")' 2> /dev/null
# The first interpreter of that version on PATH, or among those of uv and pyenv.
PYTHON ?= $(shell for python in python$(PYTHON_VERSION) python3 python \
	"$$(uv python find --system $(PYTHON_VERSION) 2> /dev/null)" \
	"$$(pyenv prefix $(PYTHON_VERSION) 2> /dev/null)/bin/python"; \
	do "$$python" $(CHECK_VERSION) && echo "$$python" && break; done)
BIN := .venv/bin
PYTEST_FLAGS ?= -q --numprocesses auto --maxprocesses 4 --dist worksteal

.PHONY: setup parser demo test test-lowest lint base fast multilingual topics

setup: .venv/installed

.venv/installed: pyproject.toml constraints.txt .python-version
	@$(BIN)/python $(CHECK_VERSION) || { "$(PYTHON)" $(CHECK_VERSION) || { \
		echo "Python $(PYTHON_VERSION) is required, because ONNX Runtime has no build for a later version yet."; \
		echo "Install it with 'uv python install $(PYTHON_VERSION)' or 'pyenv install $(PYTHON_VERSION)'," \
			"or run 'make PYTHON=/path/to/python$(PYTHON_VERSION)'."; \
		exit 1; } >&2; "$(PYTHON)" -m venv --clear .venv; }
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

# spaCy's English model, which FSSI parses with, is not on PyPI. It comes from conda-forge, or else from its makers.
PARSER := en_core_web_sm

parser: .venv/parser-installed

.venv/parser-installed: .venv/installed
	rm -rf .venv/parser
	if command -v micromamba > /dev/null && micromamba create --quiet --yes --no-deps --prefix "$(CURDIR)/.venv/parser" \
		--override-channels --channel conda-forge spacy-model-$(PARSER)=3.8.0; \
	then \
		packages=$$($(BIN)/python -c "import sysconfig; print(sysconfig.get_path('purelib'))"); \
		find .venv/parser -name '$(PARSER)*' -type d -prune -exec cp -R {} "$$packages" ';'; \
	else \
		$(BIN)/python -m spacy download $(PARSER); \
	fi
	$(BIN)/python -m pip show --quiet $(PARSER)
	touch $@

demo: setup
	mkdir -p runs
	$(BIN)/python examples/make_shop_reviews.py runs/shop.csv
	$(BIN)/hf-absa analyze runs/shop.csv --model fast --output runs/demo.jsonl --overwrite \
		--report runs/demo.html --by product --date-column date

test: setup
	@$(MAKE) --no-print-directory parser || echo "Could not install $(PARSER), so the tests that need it are skipped."
	$(BIN)/pytest $(PYTEST_FLAGS)

# The tests on the lowest version of every dependency that pyproject.toml allows.
test-lowest: parser
	$(BIN)/python -m venv --clear .venv/lowest
	sed -n '/^dependencies/,/^dev =/p' pyproject.toml | grep -oE '[A-Za-z0-9-]+>=[0-9.]+' | sed 's/>=/==/' > .venv/lowest.txt
	.venv/lowest/bin/python -m pip install --quiet --no-compile --constraint .venv/lowest.txt --editable ".[dev]"
	cp -R .venv/lib/*/site-packages/$(PARSER)* .venv/lowest/lib/*/site-packages
	.venv/lowest/bin/pytest $(PYTEST_FLAGS)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Rebuild a bundled model, as in `make base DATA_DIR=path`. The English ones learn from a teacher, then from feedback.
TRAIN := $(BIN)/accelerate launch recipes/train_span_pair.py
POOLED := runs/span_pair/pooled
LABEL := $(BIN)/python recipes/label_reviews.py --teacher $(POOLED)/teacher/seed-1/model
LABELLED := $(addprefix runs/model-labelled/,subjqa.jsonl semeval-like.jsonl more-domains.jsonl)

$(POOLED)/teacher/seed-1/model: | setup
	$(TRAIN) --config teacher

$(LABELLED): | $(POOLED)/teacher/seed-1/model

runs/model-labelled/subjqa.jsonl:
	$(LABEL) --output $@ subjqa/restaurants subjqa/electronics subjqa/tripadvisor

runs/model-labelled/semeval-like.jsonl:
	$(LABEL) --output $@ semeval14/restaurant semeval14/laptop semeval16/restaurant semeval16/laptop mams/atsa memd/laptop

runs/model-labelled/more-domains.jsonl:
	$(LABEL) --output $@ oats/coursera m-absa/phone m-absa/sight memd/clothing

$(POOLED)/fast-start/seed-1/model: | $(LABELLED)
	$(TRAIN) --config fast-start

$(POOLED)/fast-asc/seed-1/model: | $(POOLED)/fast-start/seed-1/model
	$(TRAIN) --config fast-asc

$(POOLED)/base-start/seed-1/model: | $(LABELLED)
	$(TRAIN) --config base-start

runs/model-labelled/aste-like.jsonl: | $(POOLED)/base-start/seed-1/model
	$(BIN)/python recipes/label_reviews.py --teacher $| --explicit-only --output $@ memd/laptop memd/restaurant

runs/data/feedback: $(wildcard recipes/data/*.jsonl) | setup
	$(if $(DATA_DIR),,$(error Set DATA_DIR to the directory that contains feedback/ and corpus/))
	$(BIN)/python recipes/prepare_feedback.py "$(DATA_DIR)" && touch $@ || { rm -rf $@; exit 1; }

base fast multilingual: runs/data/feedback
	$(TRAIN) --config $@
	mkdir -p src/hf_absa/weights/$@
	cp -R $(POOLED)/$@/seed-1/model/. src/hf_absa/weights/$@
	cp $(POOLED)/$@/seed-1/model/README.md model_cards/$@.md

$(POOLED)/base-feedback/seed-1/model: | runs/data/feedback runs/model-labelled/aste-like.jsonl
	$(TRAIN) --config base-feedback

$(POOLED)/multilingual-feedback/seed-1/model: | runs/data/feedback
	$(TRAIN) --config multilingual-feedback

base: $(POOLED)/base-feedback/seed-1/model
fast: runs/model-labelled/aste-like.jsonl $(POOLED)/fast-asc/seed-1/model
multilingual: $(POOLED)/multilingual-feedback/seed-1/model

topics: setup
	$(if $(DATA_DIR),,$(error Set DATA_DIR to the directory that contains feedback/ and corpus/))
	$(BIN)/python recipes/train_topic_encoder.py english "$(DATA_DIR)"
	$(BIN)/python recipes/train_topic_encoder.py multilingual "$(DATA_DIR)" --epochs 1
