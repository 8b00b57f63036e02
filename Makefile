# Sources are found by their place: lib/*/ is the library, cmd/ledger-*/ is one program each,
# and cmd/cli/ is what the programs share. test/*.mk and share/*.mk add the other targets.

VERSION := 0.1.0
BUILD ?= build
CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config

PACKAGES := libsodium gnutls nettle hogweed libngtcp2 libngtcp2_crypto_gnutls libuv jansson libcurl \
	libmicrohttpd sqlite3 libsecp256k1 libcbor
package_flags = $(shell $(PKG_CONFIG) $(1) $(PACKAGES) 2>/dev/null)

WARNINGS := -Wall -Wextra -Wconversion -Wshadow -Wstrict-prototypes -Wmissing-prototypes \
	-Wformat=2 -Wno-format-truncation -Wvla
PACKAGE_CFLAGS := $(call package_flags,--cflags)
PACKAGE_LIBS := $(call package_flags,--libs)
LG_CPPFLAGS = -D_GNU_SOURCE -DLG_VERSION='"$(VERSION)"' -Ilib -Icmd $(PACKAGE_CFLAGS) $(CPPFLAGS)
LG_CFLAGS = -std=c11 -pthread -fstack-protector-strong $(WARNINGS) $(WERROR) $(CFLAGS)
# --as-needed leaves each program with only the shared libraries that it calls.
LG_LDLIBS = -Wl,--as-needed $(LDLIBS) $(PACKAGE_LIBS) -lcsv -lm

objects_of = $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard $(1)))
LIBRARY := $(BUILD)/libledgerkit.a
CLI_LIBRARY := $(BUILD)/libcli.a
PROGRAM_NAMES := $(notdir $(wildcard cmd/ledger-*))
PROGRAMS := $(PROGRAM_NAMES:%=$(BUILD)/bin/%)

quiet = $(if $(V),,@echo '  $(1) $@';)
define link
@mkdir -p $(@D)
$(call quiet,LD) $(CC) $(LG_CFLAGS) $(LDFLAGS) -o $@ $^ $(LG_LDLIBS)
endef
define archive
@mkdir -p $(@D) && rm -f $@
$(call quiet,AR) $(AR) qcs $@ $^
endef

# A target that installs packages builds in a second make, which asks pkg-config afresh.
SUBMAKE_FLAGS = --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

.PHONY: all setup demo clean
.SECONDEXPANSION:
.SECONDARY:
.DELETE_ON_ERROR:

all: $(LIBRARY) $(PROGRAMS)

setup:
	@share/setup.sh build

demo: setup
	@$(MAKE) $(SUBMAKE_FLAGS) all
	@PATH="$(abspath $(BUILD))/bin:$$PATH" share/demo.sh

$(BUILD)/obj/%.o: %.c
	$(if $(PACKAGE_LIBS),,$(error some libraries are missing; "make setup" installs or names them))
	@mkdir -p $(@D)
	$(call quiet,CC) $(CC) $(LG_CPPFLAGS) $(LG_CFLAGS) -MMD -MP -c -o $@ $<

$(LIBRARY): $(call objects_of,lib/*/*.c)
	$(archive)

$(CLI_LIBRARY): $(call objects_of,cmd/cli/*.c)
	$(archive)

$(PROGRAMS): $(BUILD)/bin/%: $$(call objects_of,cmd/%/*.c) $(CLI_LIBRARY) $(LIBRARY)
	$(link)

clean:
	rm -rf $(BUILD)

include $(wildcard test/*.mk test/*/*.mk share/*.mk)
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
