# make interop: our programs against a peer on upstream's QUIC library. Only this needs Java.

.PHONY: interop
interop:
	@share/setup.sh build test interop
	mvn --batch-mode --quiet --file test/interop/pom.xml -Dmachine=$(shell uname -m) \
		-Doutput=$(abspath $(BUILD))/interop
	@$(MAKE) $(SUBMAKE_FLAGS) all $(TEST_TOOLS)
	@BUILD='$(BUILD)' test/run.sh test/interop/*.bats
