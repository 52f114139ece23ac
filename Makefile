PYTHON ?= python3
VENV := .venv
BIN := $(CURDIR)/$(VENV)/bin
INSTALLED := $(VENV)/.installed
AXE := $(VENV)/node_modules/axe-core

# Prints the folder that holds a ROCm or CUDA build of torch, and nothing for a CPU build or none.
FIND_GPU_TORCH := -c 'import pathlib, torch; (torch.version.hip or torch.version.cuda) and print(pathlib.Path(torch.__file__).parents[1])' 2>/dev/null
SITE_PACKAGES := -c 'import sysconfig; print(sysconfig.get_path("purelib"))'

.PHONY: demo test test-all install gpu-check

demo: install
	mkdir -p demo/sheet demo/messages
	@echo "== A synthetic sheet of 200 names, with 20 put right"
	cd demo/sheet && "$(BIN)/bytefalcon" cycle --inbox ../../examples/sheet
	cd demo/sheet && "$(BIN)/bytefalcon" rewrite --input ../../examples/sheet/names.csv --output filled.csv --fill
	@sed -n '1p;22,26p' demo/sheet/filled.csv
	@echo "== 2,200 synthetic messages, for which no rule will do"
	cd demo/messages && "$(BIN)/bytefalcon" cycle --inbox ../../examples/inbox --minutes 2
	cd demo/messages && "$(BIN)/bytefalcon" generate --prompt "um can u send the the violin to maria tmrw"

test: CHOSEN := -m "not slow"
test test-all: install $(AXE)
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/lint-imports" --no-cache
	"$(BIN)/mypy"
	OMP_NUM_THREADS=1 "$(BIN)/pytest" -n 2 $(CHOSEN)

install: $(INSTALLED)

# For the scan of the page's accessibility, which is skipped without it.
$(AXE): | $(INSTALLED)
	@if command -v npm >/dev/null; then npm install --prefix $(VENV) --no-save --silent axe-core@4.14.1; fi

# Installs nothing: it is for a machine that has torch and perhaps no network. FLAGS=--cpu rehearses it.
gpu-check:
	$(if $(wildcard $(INSTALLED)),"$(BIN)/python",$(PYTHON)) benchmarks/gpu_check.py $(FLAGS)

# A new environment borrows a GPU torch from $(PYTHON). A path file does that even from another environment,
# which --system-site-packages does not.
$(VENV)/pyvenv.cfg:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("ByteFalcon needs Python 3.11 or later; name one with make PYTHON=python3.12.")'
	$(PYTHON) -m venv $(VENV) || { rm -f $@; exit 1; }
	@found=$$($(PYTHON) $(FIND_GPU_TORCH)); \
	if [ -n "$$found" ]; then echo "$$found" > "$$("$(BIN)/python" $(SITE_PACKAGES))/gpu-torch.pth"; fi

$(INSTALLED): requirements.txt pyproject.toml | $(VENV)/pyvenv.cfg
	@found=$$("$(BIN)/python" $(FIND_GPU_TORCH)); \
	if [ -n "$$found" ]; then echo "Keeping the GPU build of torch in $$found."; grep -v '^torch==' requirements.txt > $(VENV)/wanted.txt; \
	else cp requirements.txt $(VENV)/wanted.txt; fi
	"$(BIN)/python" -m pip install --quiet --disable-pip-version-check -r $(VENV)/wanted.txt
	"$(BIN)/python" -m pip install --quiet --disable-pip-version-check --no-deps --editable .
	touch $@
