# `make` builds the commands into build/bin and installs nothing. README.md lists the targets.

BUILD ?= build
CFLAGS ?= -O2 -g
OBJCOPY ?= objcopy
PYTHON ?= /usr/bin/python3

WARNINGS := -Wall -Wextra -Wconversion -Wshadow -Wstrict-prototypes -Wmissing-prototypes \
	-Wformat=2 $(if $(WERROR),-Werror)
SANITIZERS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer)
HARDENING := $(if $(SANITIZE),,-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2) -fstack-protector-strong \
	-fstack-clash-protection
PK_CPPFLAGS := -I. -I$(BUILD)/generated -D_GNU_SOURCE $(CPPFLAGS)
PK_CFLAGS := -std=gnu11 -pthread -fPIE -ffunction-sections -fdata-sections $(WARNINGS) \
	$(HARDENING) $(SANITIZERS) $(CFLAGS)
VECTORISE := $(if $(SANITIZE),,-O3 -funroll-loops)
PK_LDFLAGS := -Wl,--as-needed,--gc-sections,-z,relro,-z,now $(LDFLAGS)
# The loader searches libraries in this order, and most symbols that it seeks are libc's.
LIBS := -lc -lzstd -lz -llzma -ldw -lelf -liberty -ltraceevent -ltracefs \
	-lncursesw -ltinfo -lm

FOLDERS := format readers recorder filters reporters
SOURCES := $(sort $(shell find $(FOLDERS) -name '*.c'))
MAINS := $(foreach source,$(SOURCES),$(if $(filter pk%,$(notdir $(source))),$(source)))
COMMANDS := $(addprefix $(BUILD)/bin/,$(notdir $(MAINS:.c=)))
OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(filter-out $(MAINS),$(SOURCES)))
ARCHIVE := $(BUILD)/libpk-internal.a

COMPILE = mkdir -p $(@D) && $(CC) $(PK_CPPFLAGS) $(PK_CFLAGS) -MMD -MP -c $< -o $@
LINK = mkdir -p $(@D) && $(CC) $(PK_CFLAGS) -pie $(PK_LDFLAGS) $^ $(LIBS) -o $@
IN_PARALLEL = $(MAKE) --no-print-directory -s -j$(shell nproc)
soname = $(or $(shell .packaging/soname $(1) $(CC) $(LDFLAGS)),$(error no shared lib$(1) was found))

.DELETE_ON_ERROR:
.SECONDARY:
.PHONY: all clean
all: $(COMMANDS)

# A folder's own rules may add to OBJECTS, LIBS and GENERATED (headers that sources include).
include $(sort $(shell find $(FOLDERS) .packaging tests -name '*.mk'))

export PK_CPP := $(CC) $(PK_CPPFLAGS) -E

$(GENERATED): | $(BUILD)/packages.checked
$(BUILD)/packages.checked: .packaging/packages/build.txt
	@.packaging/check-packages build
	@mkdir -p $(@D) && touch $@

$(BUILD)/%.o: %.c | $(GENERATED)
	$(COMPILE)

$(ARCHIVE): $(OBJECTS)
	@rm -f $@
	$(AR) rcsT $@ $^

define COMMAND_RULE
$(BUILD)/bin/$(notdir $(1:.c=)): $(BUILD)/$(1:.c=.o) $(ARCHIVE)
	$$(LINK)
endef
$(foreach main,$(MAINS),$(eval $(call COMMAND_RULE,$(main))))

clean:
	rm -rf $(BUILD)

-include $(shell find $(addprefix $(BUILD)/,$(FOLDERS) pic tests) -name '*.d' 2>/dev/null)
