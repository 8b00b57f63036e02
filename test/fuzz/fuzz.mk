# Each test/fuzz/NAME.c is a fuzzer, under libFuzzer and the sanitizers. FUZZERS names some of them.
#   make fuzz         fuzzes with each for FUZZ_SECONDS
#   make fuzz-save    then stores what it has found, minimised, as test/data/fuzz/NAME.tar.gz
#   make fuzz-corpus  runs each once over that saved corpus

FUZZ_SECONDS ?= 600
FUZZERS ?= $(basename $(notdir $(wildcard test/fuzz/*.c)))
FUZZ_BUILD := $(BUILD)/fuzz
FUZZ_FLAGS := -O1 -g -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all \
	-Wno-unknown-warning-option

.PHONY: fuzzers fuzz fuzz-save fuzz-corpus
fuzzers:
	@share/setup.sh build test fuzz
	@$(MAKE) $(SUBMAKE_FLAGS) BUILD=$(FUZZ_BUILD) CC=clang CFLAGS='$(FUZZ_FLAGS)' WERROR= \
		$(FUZZERS:%=$(FUZZ_BUILD)/fuzzers/%)

fuzz: fuzzers
	@$(MAKE) $(SUBMAKE_FLAGS) all
	@PATH="$(abspath $(BUILD))/bin:$$PATH" test/fuzz/run.sh $(FUZZ_BUILD) $(FUZZ_SECONDS) $(FUZZERS)

fuzz-save: fuzzers
	@test/fuzz/run.sh $(FUZZ_BUILD) save $(FUZZERS)

fuzz-corpus: fuzzers
	@test/fuzz/run.sh $(FUZZ_BUILD) replay $(FUZZERS)

$(BUILD)/fuzzers/%: LDFLAGS += -fsanitize=fuzzer
$(BUILD)/fuzzers/%: LG_LDLIBS += -lcmocka
$(BUILD)/fuzzers/http: $(BUILD)/obj/test/support/scratch.o
$(BUILD)/fuzzers/%: $(BUILD)/obj/test/fuzz/%.o $(BUILD)/libworld.a $(LIBRARY)
	$(link)

# The scene kit uses the simulated world, so it must come before that on the command line.
$(BUILD)/fuzzers/gateway: $(BUILD)/obj/test/fuzz/gateway.o $(BUILD)/obj/test/support/scene.o \
		$(BUILD)/libworld.a $(LIBRARY)
	$(link)
