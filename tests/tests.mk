# The tests, and the programs that they sample.

TEST_SOURCES := $(sort $(wildcard tests/harness/*.c tests/unit/*.c tests/e2e/*.c))
TEST_OBJECTS := $(TEST_SOURCES:%.c=$(BUILD)/%.o)
TARGETS := $(patsubst tests/%.c,$(BUILD)/%,$(wildcard tests/targets/*.c))

# Built as users' programs are, whatever CFLAGS says: optimised, no frame pointers, no -g.
TARGET_FLAGS := -std=gnu11 -pthread -D_GNU_SOURCE $(WARNINGS) -O2 -fomit-frame-pointer

.PHONY: test test-programs

test: test-programs
	$(BUILD)/tests/run $(ONLY)

test-programs: $(BUILD)/stacktap $(BUILD)/tests/run $(TARGETS)

$(BUILD)/tests/harness/test.o: PROJECT_FLAGS += -DSOURCE_DIRECTORY='"$(CURDIR)"'

$(BUILD)/tests/run: $(TEST_OBJECTS) $(BUILD)/libstacktap.a
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBRARIES) $(shell pkg-config --libs check)

$(BUILD)/targets/%: tests/targets/%.c $(wildcard tests/targets/*.h)
	@mkdir -p $(@D)
	$(CC) $(TARGET_FLAGS) -o $@ $< -lm

-include $(TEST_OBJECTS:.o=.d)
