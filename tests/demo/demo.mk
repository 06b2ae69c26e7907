.PHONY: demo
demo:
	@.packaging/install-packages build
	@$(IN_PARALLEL) all
	@PATH="$(abspath $(BUILD))/bin:$$PATH" CC="$(CC)" tests/demo/show $(BUILD)/demo
