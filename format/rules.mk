# The column loops repay the vectoriser.
$(addprefix $(BUILD)/format/,coding.o encoder.o decoder.o batch.o): PK_CFLAGS += $(if $(SANITIZE),,-O3)
