# Futex waits on other versions of glibc, which are downloaded. ONLY="2.17 sid" picks some.

GLIBCS := 2.17 2.28 bullseye 2.34 bookworm 2.39 trixie forky sid

.PHONY: test-glibc

test-glibc: $(BUILD)/stacktap $(BUILD)/tests/run
	@tests/glibc/run $(BUILD) $(or $(ONLY),$(GLIBCS))
