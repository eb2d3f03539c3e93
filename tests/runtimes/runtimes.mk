# Other versions of Python, Go, Java and Node, which are downloaded. ONLY="python-3.8 go-1.24" picks some.

RUNTIMES := $(addprefix python-3.,8 9 10 11 12 13 13t 14 14t) $(addprefix go-1.,18 19 20 21 22 23 24 25 26) \
	$(addprefix jdk-,8 11 17 20 21 22 23 24 25) $(addprefix node-,18 20 22 24 25 26)

.PHONY: test-runtimes

test-runtimes: test-programs
	@tests/runtimes/run $(BUILD) $(or $(ONLY),$(RUNTIMES))
