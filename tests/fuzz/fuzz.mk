# make fuzz [FUZZ_SECONDS=N] [ONLY=name]: libFuzzer, with ASan and UBSan, in a build of its own.

FUZZ_SECONDS ?= 60
FUZZ_FLAGS := -O1 -g -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all

.PHONY: fuzz

fuzz:
	$(MAKE) CC=clang BUILD=$(BUILD)/fuzz CFLAGS='$(FUZZ_FLAGS)' $(BUILD)/fuzz/tests/fuzz/run
	scripts/fuzz $(BUILD)/fuzz $(FUZZ_SECONDS) $(ONLY)

$(BUILD)/tests/fuzz/run: $(BUILD)/tests/fuzz/main.o $(BUILD)/tests/fuzz/fuzzers.o $(BUILD)/libstacktap.a
	$(call step,LINK) $(CC) $(CFLAGS) -fsanitize=fuzzer $(LDFLAGS) -o $@ $^ $(LIBRARIES)

$(BUILD)/tests/run: $(BUILD)/tests/fuzz/fuzzers.o

-include $(BUILD)/tests/fuzz/fuzzers.d
