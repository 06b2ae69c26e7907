# Targets that install packages do so first, then build in a second make, which sees them.

UNITS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/test_*.c))
UNIT_SUPPORT := $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/unit/support/*.c))
TEST_TOOLS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/tools/*.c))
PYTEST_ON = PK_BUILD=$(abspath $(1)) $(PYTHON) -B -m pytest -c tests/pytest.ini $(PYTEST_ARGS)
PYTEST = $(call PYTEST_ON,$(BUILD))

.PHONY: test test-all test-guest test-threads test-programs generated lint
test-programs: all $(UNITS) $(TEST_TOOLS)

# What cmocka 2 offers in place of assert_in_range is not in cmocka 1.
$(UNITS:=.o): PK_CPPFLAGS += -DCMOCKA_DISABLE_DEPRECATION_WARNINGS
$(UNITS): LIBS += -lcmocka
$(BUILD)/tests/unit/test_container: LIBS += -Wl,--wrap=malloc,--wrap=calloc,--wrap=reallocarray,--wrap=write
$(UNITS): %: %.o $(UNIT_SUPPORT) $(ARCHIVE)
	$(LINK)

$(TEST_TOOLS): %: %.o $(ARCHIVE)
	$(LINK)

test:
	@.packaging/install-packages build install test
	@$(IN_PARALLEL) test-programs
	$(PYTEST) tests/unit tests/pipeline -m 'not heavy'

test-guest:
	@.packaging/install-packages build test guest
	@$(IN_PARALLEL) test-programs
	$(PYTEST) tests/guest

# ThreadSanitizer cannot map its shadow memory where the kernel randomises addresses widely.
test-threads:
	@.packaging/install-packages build test
	@$(IN_PARALLEL) all $(BUILD)/threads/tests/tools/synthesize BUILD=$(BUILD)/threads \
		SANITIZE=thread CFLAGS='-O1 -g1'
	setarch -R env $(call PYTEST_ON,$(BUILD)/threads) tests/threads \
		tests/pipeline/report/test_long_listings.py tests/pipeline/report/test_cores.py

test-all:
	@.packaging/install-packages build install test heavy
	@$(IN_PARALLEL) test-programs
	$(PYTEST) tests/unit tests/pipeline

generated: $(GENERATED)

lint:
	@.packaging/install-packages build lint
	@$(IN_PARALLEL) generated
	tests/setup/lint $(PK_CPPFLAGS) $(SONAMES) -idirafter format
	$(if $(FILES),,mypy --strict --cache-dir $(BUILD)/mypy tests/conformance && tests/setup/lint-web)
