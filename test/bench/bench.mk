# make bench [BENCH='--runs 5 replay sync']. See ledgerkit-speed(7).

BENCH_PROGRAM := $(BUILD)/bench/ledger-bench

$(BENCH_PROGRAM): $(call objects_of,test/bench/*.c test/support/certify.c) $(CLI_LIBRARY) $(LIBRARY)
	$(link)

.PHONY: bench bench-programs
bench-programs: all $(BENCH_PROGRAM)
test-programs: bench-programs

bench:
	@share/setup.sh build test
	@$(MAKE) $(SUBMAKE_FLAGS) bench-programs
	@PATH="$(abspath $(BUILD))/bin:$$PATH" $(BENCH_PROGRAM) --dir $(BUILD)/bench/work $(BENCH)
