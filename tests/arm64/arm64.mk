# Cross-builds for arm64, and runs the tests of the format and the readers under qemu-user.

ARM64 := $(BUILD)/arm64
ARM64_CC ?= clang
ARM64_SYSROOT := $(abspath $(ARM64)/sysroot)
ARM64_TESTS := tests/unit tests/pipeline/test_releases.py $(addprefix tests/pipeline/read/test_,$(addsuffix .py,\
	perf_decoding text_inputs ftrace_text trace_dat))

.PHONY: test-arm64 emulated-programs

$(ARM64)/sysroot.done: tests/arm64/make-sysroot .packaging/packages/build.txt
	rm -rf $(ARM64_SYSROOT)
	tests/arm64/make-sysroot $(ARM64_SYSROOT)
	touch $@

# The tests take this folder for a build: each program in it runs the real one in the emulator.
emulated-programs: $(patsubst $(BUILD)/%,$(BUILD)/emulated/%,$(COMMANDS)) \
	$(patsubst %.c,$(BUILD)/emulated/%,$(wildcard tests/unit/test_*.c tests/tools/*.c))

$(BUILD)/emulated/%: $(BUILD)/%
	@mkdir -p $(@D)
	printf '#!/bin/sh\nexec qemu-aarch64 -L %s %s "$$@"\n' $(abspath $(BUILD)/sysroot $<) >$@
	chmod +x $@

test-arm64:
	@.packaging/install-packages build test arm64
	@$(IN_PARALLEL) $(ARM64)/sysroot.done
	@PKG_CONFIG_SYSROOT_DIR=$(ARM64_SYSROOT) $(IN_PARALLEL) emulated-programs BUILD=$(ARM64) \
		CC='$(ARM64_CC) --target=aarch64-linux-gnu --sysroot=$(ARM64_SYSROOT)' \
		CFLAGS='-O1 -Qunused-arguments' LDFLAGS=-fuse-ld=lld
	$(call PYTEST_ON,$(ARM64)/emulated) $(ARM64_TESTS) -m 'not heavy'
