# test/unit/NAME.c is one cmocka program, test/tools/NAME.c a program that the bats files drive,
# and test/support/ is linked into both.

SUPPORT_LIBRARY := $(BUILD)/libsupport.a
UNIT_TESTS := $(patsubst test/%.c,$(BUILD)/test/%,$(wildcard test/unit/*.c))
TEST_TOOLS := $(patsubst test/%.c,$(BUILD)/test/%,$(wildcard test/tools/*.c))

$(BUILD)/obj/test/%.o: LG_CPPFLAGS += -Itest

$(SUPPORT_LIBRARY): $(call objects_of,test/support/*.c)
	$(archive)

$(UNIT_TESTS) $(TEST_TOOLS): LG_LDLIBS += -lcmocka
$(UNIT_TESTS) $(TEST_TOOLS): $(BUILD)/test/%: $(BUILD)/obj/test/%.o $(SUPPORT_LIBRARY) \
		$(CLI_LIBRARY) $(LIBRARY)
	$(link)

.PHONY: test-programs
test-programs: all $(UNIT_TESTS) $(TEST_TOOLS)
