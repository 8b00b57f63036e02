# Sources are found by their place: lib/*/ is the library, cmd/ledger-*/ is one program each,
# and cmd/cli/ is what the programs share. test/*.mk and share/*.mk add the other targets.

VERSION := 0.2.0
BUILD ?= build
CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config

PACKAGES := libsodium gnutls nettle hogweed gmp libuv jansson libcurl libmicrohttpd sqlite3 \
	libsecp256k1 libcbor

# A peer can abort ngtcp2 before 1.4. Where the system's is that old, set-up fetches a later one,
# which every build then links statically. NGTCP2=system takes the system's all the same.
FETCHED := .deps/ngtcp2
system_ngtcp2_is_old := $(shell $(PKG_CONFIG) --atleast-version=1.4 libngtcp2 2>/dev/null || echo yes)
ifneq ($(filter-out system,$(NGTCP2)),)
$(error NGTCP2 is "$(NGTCP2)"; set it to "system", or leave it out)
else ifneq ($(and $(if $(NGTCP2),,yes),$(system_ngtcp2_is_old),$(wildcard $(FETCHED)/version)),)
NGTCP2_IN_USE := fetched $(file <$(FETCHED)/version)
NGTCP2_CFLAGS := -isystem $(FETCHED)/include
NGTCP2_LIBS := $(FETCHED)/libngtcp2_crypto_gnutls.a $(FETCHED)/libngtcp2.a
else
NGTCP2_IN_USE := system $(shell $(PKG_CONFIG) --modversion libngtcp2 2>/dev/null)
PACKAGES += libngtcp2 libngtcp2_crypto_gnutls
endif

package_flags = $(shell $(PKG_CONFIG) $(1) $(PACKAGES) 2>/dev/null)

WARNINGS := -Wall -Wextra -Wconversion -Wshadow -Wstrict-prototypes -Wmissing-prototypes \
	-Wformat=2 -Wno-format-truncation -Wvla
PACKAGE_CFLAGS := $(call package_flags,--cflags)
PACKAGE_LIBS := $(call package_flags,--libs)
LG_CPPFLAGS = -D_GNU_SOURCE -DLG_VERSION='"$(VERSION)"' -Ilib -Icmd $(NGTCP2_CFLAGS) $(PACKAGE_CFLAGS) \
	$(CPPFLAGS)
LG_CFLAGS = -std=c11 -pthread -fstack-protector-strong $(WARNINGS) $(WERROR) $(CFLAGS)
# --as-needed leaves each program with only the shared libraries that it calls.
LG_LDLIBS = -Wl,--as-needed $(LDLIBS) $(NGTCP2_LIBS) $(PACKAGE_LIBS) -lcsv -lm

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
	@share/setup.sh --refresh build

demo:
	@share/setup.sh build
	@$(MAKE) $(SUBMAKE_FLAGS) all
	@PATH="$(abspath $(BUILD))/bin:$$PATH" share/demo.sh

# Every object depends on this record, so a change of release or of ngtcp2 rebuilds them all.
BUILT_WITH := ledgerkit $(VERSION), ngtcp2 $(NGTCP2_IN_USE)
ifneq ($(strip $(file <$(BUILD)/built-with)),$(strip $(BUILT_WITH)))
.PHONY: $(BUILD)/built-with
endif
$(BUILD)/built-with:
	@mkdir -p $(@D) && echo '$(BUILT_WITH)' >$@

$(BUILD)/obj/%.o: %.c $(BUILD)/built-with
	$(if $(PACKAGE_LIBS),,$(error some libraries are missing; "make setup" installs or names them))
	@mkdir -p $(@D)
	$(call quiet,CC) $(CC) $(LG_CPPFLAGS) $(LG_CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/obj/lib/dump/dissector.o: lib/dump/dissector.lua
$(BUILD)/obj/lib/api/description.o: share/openapi.json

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
