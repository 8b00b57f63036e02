# make lint. clang-tidy runs file by file, and again only where the object is newer.

C_FILES = $(shell find lib cmd test -name '*.[ch]')
SHELL_FILES = .ci/run $(wildcard share/debian/post*) $(shell find .ci share test -name '*.sh' -o -name '*.bash' -o -name '*.bats')
LINTERS := lint-format lint-shell lint-python lint-manual lint-layers lint-package lint-tidy

.PHONY: lint $(LINTERS)

lint:
	@share/setup.sh build test deb lint
	@$(MAKE) $(SUBMAKE_FLAGS) --keep-going --output-sync $(LINTERS)

lint-format:
	@clang-format --dry-run -Werror $(C_FILES)

lint-shell:
	@shellcheck -x $(SHELL_FILES)

lint-python:
	@flake8 --max-line-length 100 $(shell find test -name '*.py')

# mandoc's "style" level would also ask for our pages to be installed.
lint-manual:
	@mandoc -T lint -W warning $(wildcard man/*.[1-8])

lint-layers: $(LIBRARY)
	@test/check-layers.sh lib $(BUILD)/obj/lib

# It packages the programs as they are, to save compiling them again.
lint-package: all
	@rm -rf $(BUILD)/lintian
	@share/make-deb.sh '$(VERSION)' '$(BUILD)' $(BUILD)/lintian >/dev/null
	@lintian --fail-on error $(BUILD)/lintian/*.deb

lint-tidy: $(patsubst %.c,$(BUILD)/tidy/%.passed,$(filter %.c,$(C_FILES)))

$(BUILD)/tidy/%.passed: %.c $(BUILD)/obj/%.o .clang-tidy
	@mkdir -p $(@D)
	$(call quiet,TIDY) clang-tidy --quiet $< -- -std=c11 $(LG_CPPFLAGS) -Itest >$@ 2>&1 || \
		{ cat $@; false; }
