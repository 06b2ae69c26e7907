# `make bench` runs every part; PARTS picks some. tests/bench/main.py describes them.
.PHONY: bench
bench:
	@.packaging/install-packages build test bench
	@$(IN_PARALLEL) test-programs libraries
	PK_BUILD=$(abspath $(BUILD)) PYTHONPATH=tests $(PYTHON) -B tests/bench/main.py $(PARTS)
