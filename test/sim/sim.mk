# make sim [SEEDS=N] [FIRST=N] [VALIDATORS=N] [JOBS=N], and make sim-mutants.

SIMULATOR := $(BUILD)/test/tools/simulate
SEEDS ?= 1000
FIRST ?= 1
VALIDATORS ?= 0

$(BUILD)/libworld.a: $(call objects_of,test/sim/*.c)
	$(archive)

# The simulator watches the first five, and has cheap stand-ins for the rest.
SIMULATOR_WRAPS := $(foreach name,lg_handover_take lg_sign_guard_new lg_ballot_sign lg_proposal_sign \
	lg_heartbeat_sign crypto_sign_detached crypto_sign_verify_detached crypto_generichash \
	crypto_shorthash nettle_sha512_update nettle_sha512_digest gnutls_hash_fast \
	lg_key_is_eligible lg_p521_sign lg_p521_verify,-Xlinker --wrap=$(name))
SIMULATOR_PARTS := $(call objects_of,test/sim/simulate/*.c) $(BUILD)/libworld.a $(LIBRARY)

$(SIMULATOR): LG_LDLIBS += $(SIMULATOR_WRAPS)
$(SIMULATOR): $(SIMULATOR_PARTS)
	$(link)

# simulate-NAME has the fault NAME of planted-faults.txt. The changed copies of the sources come
# before the library, and so replace its own.
$(SIMULATOR)-%: test/sim/plant.sh test/sim/planted-faults.txt $(SIMULATOR_PARTS)
	@test/sim/plant.sh $* $(BUILD)/planted/$*
	$(call quiet,LD) $(CC) $(LG_CPPFLAGS) $(LG_CFLAGS) -w $(LDFLAGS) -o $@ \
		$(BUILD)/planted/$*/*.c $(SIMULATOR_PARTS) $(LG_LDLIBS) $(SIMULATOR_WRAPS)

.PHONY: sim sim-mutants
test-programs: $(SIMULATOR) $(SIMULATOR)-no-locks

sim: $(SIMULATOR)
	@$(SIMULATOR) -s $(SEEDS) -f $(FIRST) -v $(VALIDATORS) -j $(or $(JOBS),$(shell nproc))

PLANTED_FAULTS = $(shell sed -n 's/^name: //p' test/sim/planted-faults.txt)

sim-mutants: $$(addprefix $(SIMULATOR)-,$$(PLANTED_FAULTS))
	@status=0; for program in $^; do \
		printf '%s: ' "$${program##*/simulate-}"; \
		$$program -s 5000 -j $(or $(JOBS),$(shell nproc)) | grep '^seed .* failed: ' || \
			{ echo 'NOT CAUGHT'; status=1; }; \
	done; exit $$status
