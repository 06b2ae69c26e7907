# The interpreter is of x86-64, and runs only there.
X86_OBJECTS := $(filter $(BUILD)/recorder/branches/x86/%,$(OBJECTS))
ifeq ($(filter x86_64-%,$(shell $(CC) -dumpmachine)),)
OBJECTS := $(filter-out $(X86_OBJECTS),$(OBJECTS))
endif

$(BUILD)/recorder/branches/x86/decoder.o: private PK_CPPFLAGS += $(SONAMES)
# Rows of the tables end where the rest is zero.
$(X86_OBJECTS): PK_CFLAGS += -Wno-missing-field-initializers $(if $(SANITIZE),,-O2)
