# The page's markup, style and modules become one array of bytes. The modules are joined, without
# their imports, into one inline module: main.js comes last, as it alone does anything when loaded.

PAGE := reporters/view/page/web
PAGE_MODULES := $(filter-out %/main.js,$(sort $(wildcard $(PAGE)/*.js))) $(PAGE)/main.js

$(BUILD)/generated/flame_page.inc: $(PAGE)/page.html $(PAGE)/page.css $(PAGE_MODULES)
	@mkdir -p $(@D)
	{ cat $(PAGE)/page.html; echo '<style>'; cat $(PAGE)/page.css; \
	  echo '</style><script type="module">'; sed '/^import /d' $(PAGE_MODULES); echo '</script>'; \
	} | od -An -v -tu1 | sed 's/[0-9][0-9]*/&,/g' > $@

GENERATED += $(BUILD)/generated/flame_page.inc
