# make install, uninstall, dist and deb.

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
DATADIR ?= $(PREFIX)/share
MANDIR ?= $(DATADIR)/man
UNITDIR ?= $(PREFIX)/lib/systemd/system
SYSUSERSDIR ?= $(PREFIX)/lib/sysusers.d
ZSHDIR ?= $(DATADIR)/zsh/site-functions
# Set it to the global Lua plugins folder that "tshark -G folders" names, to have it always loaded.
LUADIR ?= $(DATADIR)/ledgerkit

# $(call each_file,ACTION) calls it with a mode, a source and a destination, for all that is installed.
define each_file
$(foreach name,$(PROGRAM_NAMES),$(call $(1),755,$(BUILD)/bin/$(name),$(BINDIR)/$(name)))
$(foreach name,$(PROGRAM_NAMES),$(call $(1),644,share/completions/ledgerkit.bash,$(DATADIR)/bash-completion/completions/$(name)))
$(foreach page,$(wildcard man/*.[1-8]),$(call $(1),644,$(page),$(MANDIR)/man$(subst .,,$(suffix $(page)))/$(notdir $(page))))
$(call $(1),644,share/completions/_ledgerkit,$(ZSHDIR)/_ledgerkit)
$(call $(1),644,share/ledger-node.service,$(UNITDIR)/ledger-node.service)
$(call $(1),644,share/sysusers.conf,$(SYSUSERSDIR)/ledgerkit.conf)
$(call $(1),644,share/alerts.yml,$(DATADIR)/ledgerkit/alerts.yml)
$(call $(1),644,share/dashboard.json,$(DATADIR)/ledgerkit/dashboard.json)
$(call $(1),644,$(BUILD)/ledger.lua,$(LUADIR)/ledger.lua)
$(call $(1),644,share/openapi.json,$(DATADIR)/ledgerkit/openapi.json)
$(call $(1),755,share/demo.sh,$(DATADIR)/ledgerkit/demo.sh)
endef

define put_file
@install -D -m $(1) $(2) '$(DESTDIR)$(3)'

endef
define remove_file
@rm -f '$(DESTDIR)$(3)'

endef

.PHONY: install uninstall dist deb

$(BUILD)/ledger.lua: $(BUILD)/bin/ledger-decode
	$(call quiet,GEN) $< --dissector >$@

all: $(BUILD)/ledger.lua

install: all
	$(call each_file,put_file)
	@sed -i 's|@BINDIR@|$(BINDIR)|' '$(DESTDIR)$(UNITDIR)/ledger-node.service'

uninstall:
	$(call each_file,remove_file)
	@[ ! -d '$(DESTDIR)$(DATADIR)/ledgerkit' ] || rmdir --ignore-fail-on-non-empty '$(DESTDIR)$(DATADIR)/ledgerkit'

OUTPUT ?= $(BUILD)

dist:
	@mkdir -p '$(OUTPUT)'
	tar -czf '$(OUTPUT)/ledgerkit-$(VERSION).tar.gz' --sort=name --owner=0 --group=0 --numeric-owner \
		--transform 's|^|ledgerkit-$(VERSION)/|S' \
		$(wildcard Makefile README.md .ci .clang-format .clang-tidy .gitignore cmd lib man share test)

# The package is compiled apart, with Debian's hardening. PACKAGE_BUILD=build takes what make built.
PACKAGE_BUILD ?= $(BUILD)/deb

deb:
	@share/setup.sh build deb
	@share/make-deb.sh '$(VERSION)' '$(PACKAGE_BUILD)' '$(OUTPUT)'
