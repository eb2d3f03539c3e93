# The tests, and the programs that they sample.

TEST_SOURCES := $(call sources_in,tests/harness tests/unit tests/e2e)
TEST_OBJECTS := $(TEST_SOURCES:%.c=$(BUILD)/%.o)
TARGETS := $(patsubst tests/%.c,$(BUILD)/%,$(call sources_in,tests/targets))
TARGETS += $(BUILD)/targets/chains-fp $(BUILD)/targets/shapes $(BUILD)/targets/shared_mutex
BENCH_OBJECTS := $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/bench/*.c))

# Built as users' programs are, whatever CFLAGS says: optimised, no frame pointers, no -g.
TARGET_FLAGS := -std=gnu11 -pthread -D_GNU_SOURCE $(WARNINGS) -O2 -fomit-frame-pointer
$(BUILD)/targets/word_list $(BUILD)/targets/logger $(BUILD)/targets/crashes: TARGET_FLAGS += -g

.PHONY: test test-programs test-sanitized sanitized-programs soak programs bench deps-bench browser-modules \
	test-firefox bench-viewer

test: test-programs
	@scripts/run-tests $(BUILD) $(ONLY)

SANITIZED := BUILD=$(BUILD)/sanitize \
	CFLAGS='-O1 -g -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all'

sanitized-programs:
	@$(MAKE) $(SANITIZED) test-programs

# The C tests only: the browser tests spend their time in Chromium.
test-sanitized:
	@UBSAN_OPTIONS=print_stacktrace=1:print_summary=1 $(MAKE) $(SANITIZED) test ONLY='$(or $(ONLY),_test.c)'

# The files whose tests use quick_or_soak(). The multiplier gives each test half an hour.
SOAKED := python_fuzz_test harm_test matrix_test dump_locks_test dump_futex_test dump_truth_test java_dump_test serve_limits_test daemon_soak_test incident_test

soak: test-programs
	@STACKTAP_SOAK=1 CK_TIMEOUT_MULTIPLIER=15 scripts/run-tests $(BUILD) $(or $(ONLY),$(SOAKED))

test-programs: $(BUILD)/stacktap $(BUILD)/tests/run $(TARGETS)
$(TARGETS): | $(SYSROOT)

$(BUILD)/tests/harness/test.o: PROJECT_FLAGS += -DSOURCE_DIRECTORY='"$(CURDIR)"'

$(BUILD)/tests/run: $(TEST_OBJECTS) $(BUILD)/libstacktap.a
	$(call step,LINK) $(CC) $(CFLAGS) $(LDFLAGS) -o $@ $(filter %.o,$^) $(filter %.a,$^) $(LIBRARIES) \
		$(shell pkg-config --libs check)

$(BUILD)/targets/%: tests/targets/%.c $(wildcard tests/targets/*.h)
	@mkdir -p $(@D)
	$(call step,CC) $(CC) $(TARGET_FLAGS) -o $@ $< -lm

$(BUILD)/targets/%-fp: tests/targets/%.c $(wildcard tests/targets/*.h)
	@mkdir -p $(@D)
	$(call step,CC) $(CC) $(TARGET_FLAGS) -fno-omit-frame-pointer -o $@ $< -lm

$(BUILD)/targets/%: tests/targets/%.cc $(wildcard tests/targets/*.h)
	@mkdir -p $(@D)
	$(call step,CXX) $(CXX) -pthread -Wall -Wextra $(WERROR) -O2 -fomit-frame-pointer -o $@ $<

$(BUILD)/targets/varied_server $(BUILD)/targets/many_sleepers: TARGET_FLAGS += -g
bench: $(BUILD)/targets/varied_server $(BUILD)/targets/many_sleepers

browser-modules: tests/browser/node_modules/.package-lock.json

tests/browser/node_modules/.package-lock.json: tests/browser/package-lock.json
	npm --prefix tests/browser ci --no-audit --no-fund

# Not speedscope's, which try its reader and not our pages.
FIREFOX_TESTS := $(filter-out %/speedscope.test.mjs,$(wildcard tests/browser/*.test.mjs))

test-firefox: test-programs
	@command -v firefox-esr >/dev/null || scripts/install-packages tests/browser/packages.txt
	@STACKTAP_BROWSER=firefox scripts/run-tests $(BUILD) $(or $(ONLY),$(FIREFOX_TESTS))

bench-viewer: $(BUILD)/stacktap browser-modules
	@STACKTAP=$(abspath $(BUILD))/stacktap node tests/browser/bench.mjs

deps-bench: deps
	scripts/install-packages tests/bench/packages.txt
	command -v py-spy || tests/runtimes/install $(BUILD)/runtimes py-spy

bench: $(BUILD)/stacktap $(BUILD)/tests/bench/run $(BUILD)/targets/gaps $(BUILD)/targets/server \
	$(BUILD)/targets/crowd
	PATH="$(abspath $(BUILD)):$(abspath $(BUILD))/targets:$$PATH:$(abspath $(BUILD))/runtimes/py-spy/bin" \
		 $(BUILD)/tests/bench/run $(ONLY)

$(BUILD)/tests/bench/run: $(BENCH_OBJECTS) $(BUILD)/libstacktap.a
	$(call step,LINK) $(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBRARIES)

programs: test-programs $(BUILD)/tests/bench/run

include tests/bench/giant/giant.mk
include tests/glibc/glibc.mk
include tests/runtimes/runtimes.mk

-include $(TEST_OBJECTS:.o=.d) $(BENCH_OBJECTS:.o=.d)
