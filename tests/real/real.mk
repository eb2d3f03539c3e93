# Real servers and runtimes under load: too heavy for `make test`. ONLY="nginx go" picks programs.

.PHONY: deps-real test-real

deps-real: deps
	scripts/install-packages tests/real/packages.txt
	tests/real/unpack-servers $(BUILD)/servers
	tests/runtimes/install $(BUILD)/runtimes ocaml-5

test-real: $(BUILD)/stacktap
	@tests/real/run $(BUILD) $(ONLY)
