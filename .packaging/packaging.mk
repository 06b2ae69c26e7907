# Installing and packaging.

PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
VERSION := $(shell sed -n 's/.*define PK_VERSION "\(.*\)"/\1/p' format/pkd.h)
NAMES := $(notdir $(COMMANDS))
PAGES := $(NAMES:%=man1/%.1) man7/pk.7
TO := $(DESTDIR)$(PREFIX)
BASH_COMPLETIONS := $(TO)/share/bash-completion/completions

# Under sudo, what is still to be built is built by the user who owns the build's folder.
BUILD_OWNER = $(filter-out 0:%,$(shell stat -Lc %u:%g $(or $(wildcard $(BUILD)),$(dir $(BUILD))) 2>/dev/null))
AS_BUILD_OWNER = $(if $(and $(filter 0,$(shell id -u)),$(BUILD_OWNER)),\
	setpriv --clear-groups --reuid=$(subst :, --regid=,$(BUILD_OWNER)))

.PHONY: pages install uninstall deb dist
pages: $(addprefix $(BUILD)/man/,$(PAGES))

MAKE_PAGE = mkdir -p $(@D) && lowdown -s -Tman --out-no-smarty -M title=$(basename $(@F)) \
	-M section=$(subst .,,$(suffix $@)) -M source='pk $(VERSION)' -o $@ $<

$(BUILD)/man/man1/%.1: spec/man/%.md
	$(MAKE_PAGE)

$(BUILD)/man/man7/%.7: spec/man/%.md
	$(MAKE_PAGE)

install: | $(filter all libraries pages,$(MAKECMDGOALS))
	@.packaging/install-packages build install
	@$(AS_BUILD_OWNER) $(IN_PARALLEL) all libraries pages
	install -D -t $(TO)/bin $(COMMANDS)
	install -D -m 644 -t $(TO)/include format/pkd.h
	install -D -m 644 -t $(DESTDIR)$(LIBDIR) $(LIBRARIES)
	ln -sf $(SONAME) $(DESTDIR)$(LIBDIR)/libpkd.so
	install -d $(DESTDIR)$(LIBDIR)/pkgconfig
	sed 's|@PREFIX@|$(PREFIX)|; s|@LIBDIR@|$(LIBDIR)|; s|@VERSION@|$(VERSION)|' \
		format/libpkd.pc.in >$(DESTDIR)$(LIBDIR)/pkgconfig/pkd.pc
	for page in $(PAGES); do install -D -m 644 $(BUILD)/man/$$page $(TO)/share/man/$$page || exit; done
	install -D -m 644 -t $(TO)/share/doc/pk $(wildcard spec/*.md spec/*.png)
	install -D -m 644 .packaging/completion.bash $(BASH_COMPLETIONS)/pkrec
	for name in $(filter-out pkrec,$(NAMES)); do ln -sf pkrec $(BASH_COMPLETIONS)/$$name || exit; done
	install -d $(TO)/share/zsh/site-functions $(TO)/lib/systemd/system
	sed 's|@PREFIX@|$(PREFIX)|g' .packaging/pk.service.in >$(TO)/lib/systemd/system/pk.service
	sed 's|@COMMANDS@|$(NAMES)|' .packaging/completion.zsh >$(TO)/share/zsh/site-functions/_pk

uninstall:
	rm -f $(addprefix $(TO)/bin/,$(NAMES)) $(TO)/include/pkd.h \
		$(addprefix $(DESTDIR)$(LIBDIR)/,libpkd.a libpkd.so $(SONAME) pkgconfig/pkd.pc) \
		$(addprefix $(TO)/share/man/,$(PAGES)) $(addprefix $(BASH_COMPLETIONS)/,$(NAMES)) \
		$(TO)/share/zsh/site-functions/_pk $(TO)/lib/systemd/system/pk.service
	rm -rf $(TO)/share/doc/pk

deb:
	@.packaging/install-packages build install package
	rm -rf $(BUILD)/deb
	@$(IN_PARALLEL) install PREFIX=/usr DESTDIR=$(abspath $(BUILD))/deb/debian/pk
	.packaging/make-deb $(BUILD)/deb $(VERSION) $(abspath $(BUILD)) \
		'$(call soname,Zydis) $(call soname,capstone) $(call soname,pfm) $(call soname,bpf)' '$(call soname,debuginfod)'

dist:
	@mkdir -p $(BUILD)
	git archive --prefix=pk-$(VERSION)/ -o $(BUILD)/pk-$(VERSION).tar.gz HEAD
