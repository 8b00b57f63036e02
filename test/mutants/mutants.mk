# make mutants: changes one thing at a time in the sources that test/mutants/*.part name, and fails
# for each change that no unit test notices and no reason explains. To try fewer:
#   ONLY='engine lib/chain/state.c check_place'   these parts, files or functions
#   SURVIVORS=1                                   those that were not killed when last tried
#   SAMPLE=200 SEED=7                             so many, chosen by the seed
#   JOBS=1                                        on one core

MUTANT_LIBRARIES = $(BUILD)/obj/test/mutants/switch.o $(TEST_LIBRARIES)

.PHONY: mutants mutant-objects
mutant-objects: $$(MUTANT_LIBRARIES) $(call objects_of,test/unit/*.c)

mutants: export MUTANT_CC = $(CC) $(LG_CPPFLAGS) $(LG_CFLAGS) $(LDFLAGS)
mutants:
	@share/setup.sh build test mutants
	@$(MAKE) $(SUBMAKE_FLAGS) mutant-objects
	@python3 -B test/mutants/run.py --build $(BUILD) --cc "$$MUTANT_CC" \
		--libraries '$(MUTANT_LIBRARIES) $(LG_LDLIBS) -lcmocka' $(if $(JOBS),--jobs $(JOBS)) \
		$(if $(SAMPLE),--sample $(SAMPLE)) $(if $(SEED),--seed $(SEED)) \
		$(if $(SURVIVORS),--survivors) $(ONLY)
