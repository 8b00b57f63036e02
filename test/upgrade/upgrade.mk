# make upgrade: this tree against every release in test/upgrade/releases.
# For a part of it: make upgrade SUITES='mixed.bats node.bats'

.PHONY: upgrade

upgrade:
	@share/setup.sh build test
	@$(MAKE) $(SUBMAKE_FLAGS) all
	@BUILD='$(BUILD)' test/upgrade/run.sh $(SUITES)
