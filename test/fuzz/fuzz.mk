# make fuzz: each test/fuzz/NAME.c under libFuzzer and the sanitizers, for FUZZ_SECONDS.

FUZZ_SECONDS ?= 600
FUZZERS ?= $(basename $(notdir $(wildcard test/fuzz/*.c)))
FUZZ_BUILD := $(BUILD)/fuzz
FUZZ_FLAGS := -O1 -g -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all \
	-Wno-unknown-warning-option

.PHONY: fuzz
fuzz:
	@share/setup.sh build test fuzz
	@$(MAKE) $(SUBMAKE_FLAGS) all
	@$(MAKE) $(SUBMAKE_FLAGS) BUILD=$(FUZZ_BUILD) CC=clang CFLAGS='$(FUZZ_FLAGS)' WERROR= \
		$(FUZZERS:%=$(FUZZ_BUILD)/fuzzers/%)
	@PATH="$(abspath $(BUILD))/bin:$$PATH" test/fuzz/run.sh $(FUZZ_BUILD) $(FUZZ_SECONDS) $(FUZZERS)

$(BUILD)/fuzzers/%: LDFLAGS += -fsanitize=fuzzer
$(BUILD)/fuzzers/%: $(BUILD)/obj/test/fuzz/%.o $(BUILD)/libworld.a $(LIBRARY)
	$(link)
