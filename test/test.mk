# test/unit/NAME.c is one cmocka program, test/support/tools/NAME.c a program that the bats files
# drive. Both link test/support/*.c and the simulated world, test/sim/*.c.

SUPPORT_LIBRARY := $(BUILD)/libsupport.a
TEST_LIBRARIES := $(SUPPORT_LIBRARY) $(BUILD)/libworld.a $(CLI_LIBRARY) $(LIBRARY)
UNIT_TESTS := $(patsubst test/%.c,$(BUILD)/test/%,$(wildcard test/unit/*.c))
TEST_TOOLS := $(patsubst test/support/%.c,$(BUILD)/test/%,$(wildcard test/support/tools/*.c))

$(BUILD)/obj/test/%.o: LG_CPPFLAGS += -Itest

$(SUPPORT_LIBRARY): $(call objects_of,test/support/*.c)
	$(archive)

$(UNIT_TESTS) $(TEST_TOOLS): LG_LDLIBS += -lcmocka
$(filter $(BUILD)/test/unit/lanes_%,$(UNIT_TESTS)): LG_LDLIBS += -lgmp
$(UNIT_TESTS): $(BUILD)/test/%: $(BUILD)/obj/test/%.o $(TEST_LIBRARIES)
	$(link)
$(TEST_TOOLS): $(BUILD)/test/%: $(BUILD)/obj/test/support/%.o $(TEST_LIBRARIES)
	$(link)

.PHONY: test-programs test soak races
test-programs: all $(UNIT_TESTS) $(TEST_TOOLS)

# For a part of the suite: make test TESTS='test/cli/node.bats build/test/unit/wire'
TESTS ?= $(wildcard test/soak/*.bats test/cli/*.bats) $(UNIT_TESTS)

test:
	@share/setup.sh build test
	@$(MAKE) $(SUBMAKE_FLAGS) test-programs
	@BUILD='$(BUILD)' test/run.sh $(TESTS)

# The same trials as in make test, at full length and one at a time.
soak:
	@SOAK=1 TEST_JOBS=1 TEST_SECONDS=7200 $(MAKE) --no-print-directory test \
		TESTS='$(wildcard test/soak/*.bats)'

# Under ThreadSanitizer: by default every suite that starts a node. A report in any log fails its test.
RACES ?= $(shell grep -lE 'start_n(ode|etwork)|ledger-testnet' test/soak/*.bats test/cli/*.bats)

races:
	@TEST_SECONDS=1800 $(MAKE) --no-print-directory test BUILD=$(BUILD)/races \
		CFLAGS='-O1 -g -fsanitize=thread' TESTS='$(RACES)'
