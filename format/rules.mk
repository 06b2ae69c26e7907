# libpkd, the public library: format/ as far as the functions in libpkd.map reach.

COMMANDS_ONLY := format/writer/copier.c format/command/%
LIBRARY_OBJECTS := $(patsubst %.c,$(BUILD)/pic/%.o,$(filter-out $(COMMANDS_ONLY),$(filter format/%,$(SOURCES))))
SONAME := libpkd.so.1
LIBRARIES := $(BUILD)/lib/libpkd.a $(BUILD)/lib/$(SONAME)
EXPORTS := $(shell sed -n 's/^ *\(pk_.*\);/\1/p' format/libpkd.map)

.PHONY: libraries
libraries: $(LIBRARIES)

$(BUILD)/pic/%.o: %.c
	$(COMPILE) -fPIC -fno-semantic-interposition

$(BUILD)/lib/$(SONAME): $(LIBRARY_OBJECTS) format/libpkd.map
	@mkdir -p $(@D)
	$(CC) $(PK_CFLAGS) -shared $(PK_LDFLAGS) -Wl,-soname,$(SONAME),--version-script=format/libpkd.map \
		$(LIBRARY_OBJECTS) -lzstd -o $@

# One object, so that the static library too shows its exports and nothing else.
$(BUILD)/lib/libpkd.a: $(LIBRARY_OBJECTS) format/libpkd.map
	@mkdir -p $(@D)
	$(LD) -r --gc-sections $(addprefix -u ,$(EXPORTS)) $(LIBRARY_OBJECTS) -o $(BUILD)/pic/pkd.o
	$(OBJCOPY) $(addprefix -G ,$(EXPORTS)) $(BUILD)/pic/pkd.o
	$(AR) rcs $@ $(BUILD)/pic/pkd.o

# The column loops repay the vectoriser.
$(foreach unit,coding palette encoder unpacker decoder batch,$(BUILD)/format/codec/$(unit).o $(BUILD)/pic/format/codec/$(unit).o): \
	PK_CFLAGS += $(VECTORISE)
