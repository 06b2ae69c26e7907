SCHEMAS := $(patsubst reporters/export/%.proto,$(BUILD)/generated/%.pb-c,\
	$(wildcard reporters/export/*.proto))

$(BUILD)/generated/%.pb-c.c $(BUILD)/generated/%.pb-c.h: reporters/export/%.proto
	@mkdir -p $(@D)
	protoc-c --proto_path=$(<D) --c_out=$(@D) $<

$(SCHEMAS:=.o): %.o: %.c
	$(CC) $(PK_CPPFLAGS) $(PK_CFLAGS) -c $< -o $@

GENERATED += $(SCHEMAS:=.h)
OBJECTS += $(SCHEMAS:=.o)
$(BUILD)/bin/pkexport: LIBS += -lprotobuf-c
