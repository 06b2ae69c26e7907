# These loops run for every sample.
$(addprefix $(BUILD)/readers/perf/,record.o samples.o resolver.o chain.o): PK_CFLAGS += $(VECTORISE)
