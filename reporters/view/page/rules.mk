# The page's markup, styles and modules become one array of bytes.

PAGE := reporters/view/page/web
PAGE_STYLES := $(PAGE)/page.css $(filter-out %/page.css,$(sort $(wildcard $(PAGE)/*.css)))
PAGE_MODULES := $(sort $(wildcard $(PAGE)/*.js))

$(BUILD)/generated/flame_page.inc: $(PAGE)/page.html $(PAGE_STYLES) $(PAGE_MODULES) $(PAGE)/bundle.awk
	@mkdir -p $(@D)
	{ cat $(PAGE)/page.html; echo '<style>'; cat $(PAGE_STYLES); \
	  echo '</style><script type="module">'; awk -f $(PAGE)/bundle.awk $(PAGE_MODULES); \
	  echo '</script>'; } | od -An -v -tu1 | sed 's/[0-9][0-9]*/&,/g' > $@

GENERATED += $(BUILD)/generated/flame_page.inc
