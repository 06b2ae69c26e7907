# The column loops repay the vectoriser.
$(addprefix $(BUILD)/filters/,marks.o summary.o): PK_CFLAGS += $(VECTORISE)
