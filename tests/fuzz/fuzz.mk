# Each tests/fuzz/fuzz_NAME.c is a target. Its program replays inputs, except under `make fuzz`,
# where libFuzzer supplies the main.

FUZZ_TARGETS ?= $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZ_SECONDS ?= 60
FUZZ_JOBS ?= 1
FUZZ_CC ?= clang
FUZZ_MAIN ?= $(BUILD)/tests/fuzz/replay.o
FUZZ_PROGRAMS := $(FUZZ_TARGETS:%=$(BUILD)/tests/fuzz/fuzz_%)
FUZZ_COMMANDS := $(patsubst %.c,$(BUILD)/%.callable.o,$(filter-out recorder/%,$(MAINS)))

.PHONY: fuzz fuzzers fuzz-programs
test-programs fuzz-programs: $(FUZZ_PROGRAMS)

$(BUILD)/%.callable.o: $(BUILD)/%.o
	$(OBJCOPY) --redefine-sym main=$(notdir $*)_main $< $@

$(FUZZ_PROGRAMS): LIBS += -lprotobuf-c
$(FUZZ_PROGRAMS): %: %.o $(BUILD)/tests/fuzz/commands.o $(FUZZ_MAIN) $(FUZZ_COMMANDS) $(ARCHIVE)
	$(LINK) $(if $(FUZZ_MAIN),,-fsanitize=fuzzer)

fuzzers:
	@$(IN_PARALLEL) fuzz-programs BUILD=$(BUILD)/fuzz CC='$(FUZZ_CC)' FUZZ_MAIN= CFLAGS='-O1 -g' \
		SANITIZE=address,undefined,fuzzer-no-link CPPFLAGS=-DFUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION

fuzz:
	@.packaging/install-packages build test fuzz
	@$(IN_PARALLEL) fuzzers
	@echo $(FUZZ_TARGETS) | PYTHONPATH=tests xargs -n 1 -P $(FUZZ_JOBS) \
		$(PYTHON) -B -m fuzz.campaign $(BUILD)/fuzz $(FUZZ_SECONDS)
