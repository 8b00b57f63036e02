# make sim [SEEDS=N] [FIRST=N] [VALIDATORS=N], and make sim-mutants.

SIMULATOR := $(BUILD)/test/tools/simulate
SEEDS ?= 1000
FIRST ?= 1
VALIDATORS ?= 0

$(BUILD)/libworld.a: $(call objects_of,test/sim/*.c)
	$(archive)

$(SIMULATOR): $(call objects_of,test/sim/simulate/*.c) $(BUILD)/libworld.a $(LIBRARY)
	$(link)

.PHONY: sim sim-mutants
test-programs: $(SIMULATOR)

sim: $(SIMULATOR)
	@$(SIMULATOR) -s $(SEEDS) -f $(FIRST) -v $(VALIDATORS)

sim-mutants:
	@test/sim/mutants.sh $(BUILD)/mutants
